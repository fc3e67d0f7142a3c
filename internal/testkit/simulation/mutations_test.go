package simulation

const (
	engine       = "internal/delivery/"
	operators    = "internal/admin/"
	guard        = "internal/lineage/"
	rabbit       = "internal/destination/rabbitdest/"
	kafka        = "internal/destination/kafkadest/"
	simulated    = "internal/testkit/simulation/"
	postgresSQL  = "sql/postgres/routines/owner_write.sql"
	scoutSQL     = "sql/postgres/routines/scout.sql"
	sqliteScout  = "sql/sqlite/queries/scout.sql"
	cancelSQL    = "sql/postgres/routines/cancel.sql"
	floorSQL     = "sql/postgres/routines/floor.sql"
	sqliteSQL    = "sql/sqlite/queries/delivery.sql"
	brokePromise = `seed \d+ broke a promise: (one effect|ordered|truthful|intent|within|nothing|contained|bounded|as previewed).*`
)

// bySimulation runs no more seeds than CI does. A panic of the planner does not count.
var bySimulation = catcher{"./internal/testkit/simulation", "-run=^TestPromisesHoldUnderFaults$", brokePromise}

var bySiege = catcher{bySimulation.pkg, "-run=^TestAMessageWhoseKeyWouldSucceedArrivesWithinABound$", brokePromise}

func byConformance(engine, test string) catcher {
	return catcher{"./internal/outbox/sqlstore", "-run=^TestStoreConforms$/" + engine + "/" + test, `--- FAIL: TestStoreConforms/` + engine + "/" + test + `\S*`}
}

func byTest(pkg, test string) catcher {
	return catcher{pkg, "-run=^" + test + "$", `--- FAIL: ` + test}
}

var mutations = []mutation{
	{"the wake that passes over an open cancel", []edit{
		{simulated + "store_write.go", "return s.cancelling[r] || r.unsettled", "return r.unsettled"},
	}, bySimulation},
	{"the owner's rest beside an open cancel", []edit{
		{simulated + "store_write.go", "q.nextWake(heldUntil)", "q.nextWake(heldUntil.AddDate(-1, 0, 0))"},
	}, bySimulation},
	{"the operator who passes over an open cancel", []edit{
		{simulated + "operator.go", " || m.isBeingCancelled()", ""},
	}, bySimulation},
	{"the refusal of a cancel in a fork", []edit{
		{simulated + "cancel.go", " && !d.isForked()\n", "\n"},
	}, bySimulation},
	{"the release after a cancel", []edit{
		{simulated + "cancel.go", "if record.Parked {", "if false {"},
	}, bySimulation},
	{"the cancel's look at the lineage on PostgreSQL", []edit{
		{cancelSQL, " AND {schema}.history_is_whole(seen.destination)", ""},
	}, byTest(".", "TestCancelIsFalseWhileTheSourceMayHaveLostCommits")},
	{"the cancel's look at a reissue on PostgreSQL", []edit{
		{cancelSQL, " AND strpos(coalesce(m.history, ''), '{reissued}') = 0", ""},
	}, byTest(".", "TestCancelIsTrueOnlyForAMessageThatHadNoEffect")},
	{"the cancel's look at a copy's originals on PostgreSQL", []edit{
		{cancelSQL, "replaced := seen.reissue_of;", ""},
	}, byTest("./internal/admin", "TestADeadCopyIsCancelledOnlyIfItsOriginalHadNoEffect")},
	{"the operator who waits for no cancel on PostgreSQL", []edit{
		{cancelSQL, "FOR UPDATE SKIP LOCKED", "FOR UPDATE NOWAIT"},
	}, byTest("./internal/admin", "TestOperatorsPassOverAMessageThatIsBeingCancelled")},
	{"the revision that a cancelled dead message raises", []edit{
		{operators + "cancelled.go", "{ return r.Parked }", "{ return false }"},
	}, byTest("./internal/admin", "TestTheOwnerHearsOnlyOfCancelsThatBearOnItsReads")},
	{"the refusal to send an erased message again", []edit{
		{operators + "rules.go", "case s.Erased():", "case false:"},
	}, byTest("./internal/admin", "TestAnErasedMessageIsNeverSentOrAnnouncedAsIfItWereWhole")},
	{"the source's refusal to erase what is unsettled", []edit{
		{"sql/sqlite/queries/erase.sql", " AND +lane = {settled}", ""},
	}, byTest("./internal/admin", "TestAnErasedMessageIsNeverSentOrAnnouncedAsIfItWereWhole")},
	{"the telling apart of messages that have had one id", []edit{
		{operators + "erase_relatives.go", "if m.identity == relative {", "if kept[relative.id] != nil {"},
	}, byTest("./internal/admin", "TestEraseTellsApartTheMessagesThatHaveHadOneID")},
	{"the erasing of relatives first", []edit{
		{operators + "erase_choice.go", "append(p.targets, chosen...)", "append(chosen, p.targets...)"},
	}, byTest("./internal/admin", "TestAnEraseThatIsStoppedCanBeRepeatedByTwoAtOnce")},
	{"the fence on PostgreSQL", []edit{
		{postgresSQL, "lease.owner = p_relay AND lease.epoch = p_epoch AND ", ""},
	}, byConformance("postgres", "a_live_lease")},
	{"the fence's lock on PostgreSQL", []edit{
		{postgresSQL, "LIMIT 1 FOR UPDATE;", "LIMIT 1;"},
		{postgresSQL, "WHERE d.ctid = lease.place", "WHERE d.name = p_destination"},
	}, byTest("./internal/outbox/sqlstore", "TestWriteDelayedThroughATakeoverIsFenced")},
	{"the floor's search for transactions that were running", []edit{
		{floorSQL, "FROM pg_snapshot_xip(p_snapshot) running", "FROM pg_snapshot_xip(p_snapshot) running WHERE false"},
	}, byTest("./internal/outbox/sqlstore", "TestTheFloorHidesNothing")},
	{"the floor's search for later transactions", []edit{
		{floorSQL, "pg_snapshot_xmax(p_snapshot), '9223372036854775807'", "pg_snapshot_xmax(p_snapshot), '0'"},
	}, byTest("./internal/outbox/sqlstore", "TestTheFloorHidesNothing")},
	{"the end of a floor", []edit{
		{floorSQL, "floor_epoch = epoch AND floor_revision = revision AND ", ""},
	}, byTest("./internal/outbox/sqlstore", "TestAFloorEndsWithItsTenureAndRevision")},
	{"the refusal of an insert that gets past the queue", []edit{
		{"sql/postgres/source/009_storage.sql", "ALTER COLUMN format DROP DEFAULT,", "ALTER COLUMN format DROP DEFAULT, ALTER COLUMN format DROP NOT NULL,"},
	}, byTest("./internal/outbox/sqlstore", "TestNoInsertGetsPastTheQueue")},
	{"the id that outlives its content", []edit{
		{"internal/retention/messages.go", "p.ID == p.Content", "true"},
	}, byTest("./integration", "TestAnIDIsStillRefusedAfterItsContentHasGone")},
	{"the default of id_retention", []edit{
		{"internal/config/retention.go", "case d.KnowsEveryRepeat():", "case true:"},
	}, byTest("./internal/destination/kinds", "TestAnIDOutlivesItsContentUnlessTheDestinationKnowsEveryRepeat")},
	{"the comparison of a retired message's digest on SQLite", []edit{
		{"sql/sqlite/queries/application.sql", "digest = ?11", "?11 = ?11"},
	}, byTest("./integration", "TestAnIDIsStillRefusedAfterItsContentHasGone")},
	{"the order of a key across tenants on PostgreSQL", []edit{
		{scoutSQL, "WHERE member > passed.seq", "WHERE false"},
	}, byConformance("postgres", "no_message_overtakes")},
	{"the order of a key across tenants on SQLite", []edit{
		{sqliteScout, "WHERE value > passed", "WHERE false"},
	}, byConformance("sqlite", "no_message_overtakes")},
	{"the working set's exemption from blocking on PostgreSQL", []edit{
		{scoutSQL, " AND width_bucket(q.seq, (SELECT p_excluded[:])) % 2 = 0", ""},
	}, byConformance("postgres", "a_key_is_searched")},
	{"the working set's exemption from blocking on SQLite", []edit{
		{sqliteScout, "r.seq NOT IN (SELECT value FROM json_each(?2)) AND r.seq NOT IN", "r.seq NOT IN"},
	}, byConformance("sqlite", "a_key_is_searched")},
	{"the exemption from blocking of a row without a message", []edit{
		{scoutSQL, "AND (SELECT true FROM {schema}.messages m WHERE m.seq = q.seq)", ""},
	}, byTest("./internal/outbox/sqlstore", "TestARowWithoutAMessageHoldsUpNoTenant")},
	{"the exemption from blocking of a replaced message", []edit{
		{sqliteScout, " AND m.ordering_key = r.ordering_key", ""},
	}, byTest("./internal/outbox/sqlstore", "TestSQLitesTablesOfReadyMessagesFollowChangesByHand")},
	{"the trace of a suspicion on PostgreSQL", []edit{
		{"sql/postgres/routines/apply_changes.sql", "q.quiet_at + interval '1 millisecond'", "q.quiet_at"},
	}, byConformance("postgres", "each_suspicion")},
	{"the trace of a suspicion on SQLite", []edit{
		{sqliteSQL, "m.quiet_at, '+0.001 seconds'", "m.quiet_at"},
	}, byConformance("sqlite", "each_suspicion")},
	{"the trace of a suspicion in a preview", []edit{
		{"internal/outbox/record.go", "r.LapsedQuietAt = s.Doubt.QuietAt", ""},
	}, byTest("./internal/outbox/sqlstore", "TestEveryLapseGivesAnIntendedMessageAnotherVersion")},
	{"the probe that ends with its tenure", []edit{
		{engine + "planner_lease.go", "o := p.breaker.outage; o != nil", "o := p.breaker.outage; false"},
	}, byTest("./internal/delivery", "TestAProbeThatIsLostWithTheLeaseHoldsUpNoOther")},
	{"the fence on SQLite", []edit{
		{sqliteSQL, " AND owner = ?2 AND epoch = ?3", " AND ?2 = ?2 AND ?3 = ?3"},
	}, byConformance("sqlite", "a_live_lease")},
	{"the fence in the simulated store", []edit{
		{simulated + "store_write.go", "q.owner != request.Owner || q.epoch != request.Epoch || ", ""},
	}, bySimulation},
	{"the owner's count of its lease", []edit{
		{engine + "tenure_write.go", "t.lease.renewed(write.request, write.firstSent)", "t.lease.renewed(write.request, now)"},
	}, bySimulation},
	{"the least length of a lease, under wrong tuning", append([]edit{
		{engine + "tenure_write.go", "request.Lease = max(request.Lease, t.lease.length); ", ""},
	}, wrongTuning.edits...), bySimulation},

	{"the intent", []edit{
		{engine + "tenure_write.go", "request.Intent = t.intent(now.Add(t.lease.length))", ""},
	}, bySimulation},
	{"a successor's reading of the intent", []edit{
		{engine + "tenure.go", "t.owed.suspicions = won.Intent.Suspicions()", ""},
	}, bySimulation},

	{"the window check", []edit{
		{engine + "judge.go", "case !now.Before(j.resendBy(progress.Doubt)):", "case false:"},
		{engine + "tenure_send.go", "attempt.StartBy = resendBy", "_ = resendBy"},
	}, bySimulation},
	{"the window's allowance for a request in flight", []edit{
		{"internal/outbox/window.go", "time.Duration(w) - flight", "time.Duration(w)"},
	}, bySimulation},
	{"the wait for quiet before absence is proof", []edit{
		{engine + "judge_outcome.go", "case started.Before(j.clock.surelyAfter(u.Doubt.QuietAt)):", "case false:"},
	}, bySimulation},
	{"the endpoint check", []edit{
		{engine + "judge.go", `progress.Endpoint != "" && progress.Endpoint != j.traits.Endpoint`, "false"},
	}, bySimulation},

	{"the scope check", []edit{
		{engine + "judge.go", "progress.Doubt.Scope != j.scopeOf(j.traits):", "false:"},
	}, byTest("./internal/delivery", "TestDoubtIsNeitherResentNorLookedUpUnderAnotherScope")},

	{"the keeping of doubt out of a key's batch", []edit{
		{engine + "tenure_send.go", " || e.wasTried()", ""},
	}, bySimulation},
	{"the window that a key's batch needs, under wrong planning", []edit{
		{engine + "planner_intent.go", "case traits.Window == outbox.NoWindow:", "case traits.Window == outbox.NoWindow && traits.KeyBatchSize == 0:"},
		{engine + "tenure_send.go", " && traits.Window != outbox.NoWindow", ""},
	}, bySimulation},
	{"the wait for word that an atomic batch is staged", []edit{
		{"internal/destination/natsdest/batch.go", "case isStaged(reply):", "case reply != nil:"},
	}, byTest("./internal/destination/natsdest", "TestAServerThatIgnoresBatchesGetsOneMessageAtATime")},
	{"the doubt about a whole atomic batch", []edit{
		{"internal/destination/natsdest/batch.go", "slices.Repeat([]delivery.Outcome{x.unanswered(ctx)}, len(x.attempts))", "[]delivery.Outcome{x.unanswered(ctx)}"},
	}, byTest("./internal/destination/natsdest", "TestABatchIsWholeOrNothingWhenItsLinkFails")},

	{"sticky doubt", []edit{
		{engine + "judge_outcome.go", "} else if t.ProvesAbsence {", "} else {"},
	}, bySimulation},

	{"the writing of the receipt", []edit{
		{"internal/destination/sqldest/transactions.go", "return tx.Record(b.lane, receipts)", "return nil"},
	}, byTest("./internal/destination/sqldest", "TestAMessageTakesEffectOncePerOutbox")},
	{"the registry's lock before a chunk commits", []edit{
		{"internal/transfer/stage.go", "_, err := p.lockOpen(tx)\n\t\treturn err", "return nil"},
	}, byTest("./internal/transfer", "TestNoChunkIsStagedOnceItsBatchIsAbandoned")},
	{"the gate that keeps stray bytes from net/http", []edit{
		{"internal/destination/httpdest/gate.go", "if n > 0 && !g.awaitsAnswer() {", "if false {"},
	}, byTest("./internal/destination/httpdest", "TestStrayBytesReachNoLog")},
	{"the exact name of a tenant's file", []edit{
		{"internal/destination/pertenant/directory.go", "entry); !listed ||", "entry); !listed && false ||"},
	}, byTest("./internal/destination/pertenant", "TestOnlyTheExactNameFindsASecret")},
	{"the refusal of a tenant named like a hidden file", []edit{
		{"internal/destination/pertenant/directory.go", "if !canNameFile(tenant) {", "if false {"},
	}, byTest("./internal/destination/pertenant", "TestAKubernetesVolumeGivesEachTenantOnlyItsOwn")},
	{"the refusal of a tenant that is several segments", []edit{
		{"internal/destination/httpdest/address.go", "err = a.checkPath(message)", "_ = a.checkPath(message)"},
	}, byTest("./internal/destination/httpdest", "TestTheTenantAndHeadersFillTheURLAndNeverChangeItsShape")},
	{"the doubt of an unknown answer from Service Bus", []edit{
		{"internal/destination/httpdest/preset_servicebus.go", `{Status: []string{"2xx", "4xx"}, Means: meansInDoubt},`, ""},
	}, byTest("./internal/destination/httpdest", "TestEachAnswerOfServiceBusHasItsMeaning")},
	{"the refusal of a payload that Service Bus would read as a batch", []edit{
		{"internal/destination/httpdest/servicebus/message.go", "if strings.Contains(strings.ToLower(value), batchType) {", "if false {"},
	}, byTest("./internal/destination/httpdest", "TestWhatServiceBusWouldChangeIsNotSent")},
	{"the digest of a key that looks like one", []edit{
		{"internal/destination/httpdest/servicebus/message.go", " || keyDigest.MatchString(session)", ""},
	}, byTest("./internal/destination/httpdest", "TestNoTwoKeysShareAServiceBusSession")},
	{"TLS for a Kafka login that leaves the machine", []edit{
		{"internal/destination/kafkadest/login_tls.go", " && !l.Plaintext && ", " && false && "},
	}, byTest("./internal/destination/kafkadest", "TestALoginLeavesTheMachineOnlyOverTLS")},
	{"the probes of a tenant without its secret", []edit{
		{engine + "planner_probe.go", "whole == nil || own.stance == waiting && ", "whole == nil || false && "},
	}, byTest("./internal/delivery", "TestANewSecretIsUsedSoonWhileOtherTenantsHaveOpenedTheDestinationsBreaker")},
	{"the search past a tenant without its secret", []edit{
		{engine + "planner_probe.go", " && (o.stance != waiting || !now.Before(o.anyAt))", ""},
	}, byTest("./internal/delivery", "TestAMissingSecretDoesNotHideTheEndOfAnOutage")},
	{"the refusal of an account in a tenant's file", []edit{
		{"internal/destination/httpdest/settings.go", "s.checkTenantFiles(under)", ""},
	}, byTest("./internal/destination/kinds", "TestTheTenantIsRefusedWhereItCannotDiffer")},
	{"the receipt in the simulated target", []edit{
		{simulated + "transaction.go", "m.remembers(endpoint, d.now)", "false"},
	}, bySimulation},

	// Each of these reads from a cursor, instead of from the low end.
	{"the late-commit guard in the store", []edit{
		{"internal/outbox/sqlstore/store.go", "type Store struct {", "type Store struct {\ncursor int64"},
		{"internal/outbox/sqlstore/read.go", "splitLastRun(request.Exclude)", "[]int64(nil), int64(0), s.cursor"},
		{"internal/outbox/sqlstore/read.go", "found = append(found, new(row))", "found, s.cursor = append(found, new(row)), row.Seq"},
	}, byConformance("postgres", "a_late_commit")},
	{"the late-commit guard in the simulated store", []edit{
		{simulated + "store.go", "type queue struct {", "type queue struct {\ncursor int64"},
		{simulated + "store.go", "lane              lane", "lane lane\nseen bool"},
		{simulated + "store_read.go", "read := &outbox.Row{", "if !r.seen && r.Seq < q.cursor {\ncontinue\n}\n" +
			"r.seen, q.cursor = true, max(q.cursor, r.Seq)\nread := &outbox.Row{"},
	}, bySimulation},

	{"the revision check in the planner", []edit{
		{engine + "lease.go", "request.Revision = l.revision", ""},
	}, bySimulation},
	{"the revision check on PostgreSQL", []edit{
		{postgresSQL, "ELSIF p_revision NOT IN (-1, lease.revision) THEN", "ELSIF false THEN"},
	}, byConformance("postgres", "an_operator")},
	{"the planner's answer to a new revision", []edit{
		{engine + "tenure_write.go", "t.set.evictUnprotected()", ""},
	}, bySimulation},

	{"the wait of a read for a write that parks", []edit{
		{engine + "tenure_read.go", " && (t.write == nil || !t.write.hides)", ""},
	}, bySimulation},
	{"the distrust of a read beside a write that parks", []edit{
		{engine + "planner_calls.go", " && !s.failureWaits:", ":"},
		{engine + "tenure_write.go", "t.read.void = t.read.void || t.write.hides", ""},
	}, bySimulation},
	{"the distrust of a read beside a new revision", []edit{
		{engine + "tenure_write.go", "t.read.void = true", ""},
	}, byTest("./internal/delivery", "TestRowsThatWereReadBeforeAnOperatorsWriteAreNotTaken")},
	{"the dropping of parks that were read before a new revision", []edit{
		{engine + "tenure_write.go", "t.owed.park, t.owed.schedule = nil, nil", ""},
	}, byTest("./internal/delivery", "TestRowsThatWereBlockedBeforeAnOperatorsWriteAreNotParked")},

	{"the release of followers", []edit{
		{engine + "tenure_write.go", "changes.Release = append(changes.Release, e.Seq)", ""},
	}, bySimulation},
	{"the wait for a failure to be recorded", []edit{
		{engine + "tenure_send.go", "update.State != outbox.Delivered || ", ""},
	}, bySimulation},
	{"the breaker", []edit{
		{engine + "breaker.go", "failuresToOpen = 5", "failuresToOpen = 1 << 20"},
	}, bySimulation},

	{"the order of a key behind a row that is passed over", []edit{
		{engine + "tenure_read.go", "case broken[row.Key] || ", "case "},
	}, bySimulation},
	{"the order of a key in a read by tenant, in the simulated store", []edit{
		{simulated + "store_read.go", `blocked[r.Key] = blocked[r.Key] || r.Key != "" && r.deliverAt.IsZero()`, ""},
	}, bySimulation},
	{"a tenant's pause", []edit{
		{engine + "tenure_write.go", "t.setPauses(reply.Tenants)", ""},
	}, bySimulation},
	{"a tenant's limits", []edit{
		{engine + "tenure_send.go", "q.spend(e.tenant)", ""},
	}, bySimulation},
	{"the search among untried messages", []edit{
		{engine + "search.go", "int(spread(s.picks)*float64(len(preferred)))", "0"},
	}, bySiege},
	{"the look at the front after none has found a probe", []edit{
		{engine + "search.go", "s.emptyRounds%2 == 1", "false"},
	}, byTest("./internal/delivery", "TestAProbeIsFoundSoonInABacklogOfLongKeys")},
	{"the survey of tenants", []edit{
		{engine + "planner_share.go", "case byTenant || h.surveyed > 1 && ", "case byTenant || false && "},
	}, bySiege},
	{"the slots that one tenant leaves free", []edit{
		{engine + "planner_limits.go", "tuning.TenantSlots(t.sending, q.slots, t.breaker.lastSuccess.After(q.answeredSince))", "q.slots"},
	}, bySiege},
	{"the destination's breaker over its tenants'", []edit{
		{engine + "planner_breaker.go", " || len(whole.tenants) > 1", ""},
	}, bySiege},
	{"caution where a probe would leave a message unresolved", []edit{
		{engine + "outage.go", "case f.Verdict == InDoubt && (", "case false && ("},
	}, byTest("./internal/delivery", "TestProbesAreFewWhereEachWouldLeaveAMessageUnresolved")},

	{"the comparison of a message with its preview", []edit{
		{operators + "judge.go", "s.Previewed != Version{} && s.Previewed != VersionOf(s.Record)", "false"},
	}, bySimulation},
	{"all of a version but its state", []edit{
		{operators + "version.go", "sha256.Sum256(facts)", "sha256.Sum256(facts[:0])"},
	}, bySimulation},
	{"the last attempt or action in a version", []edit{
		{operators + "version.go", "if !try.Lookup {", "if false {"},
	}, bySimulation},
	{"the doubt in a version", []edit{
		{operators + "version.go", "r.Doubt.Since.UnixMilli(), r.Doubt.QuietAt.UnixMilli(),", ""},
	}, byTest(bySimulation.pkg, "TestAPossibleSendGivesAMessageAnotherVersion")},
	{"the stopping of a resolved message's copy", []edit{
		{operators + "judge.go", "if request.As.settles() {", "if false {"},
	}, bySimulation},
	{"the stopping of a copy's copy", []edit{
		{operators + "copies.go", "for _, c := range s.Copies {", "for _, c := range s.Copies[:min(len(s.Copies), 1)] {"},
	}, bySimulation},
	{"the wait for a copy that is being sent", []edit{
		{operators + "copies.go", "if c.BeingSent {", "if false {"},
	}, bySimulation},
	{"the word that a copy got away", []edit{
		{operators + "report.go", "return c.Fate != CopyStopped", "return false"},
	}, byTest("./internal/admin", "TestResolvingAnOriginalWhileItsCopyIsSentSaysWhenItIsTooLate")},
	{"the wait for the source that makes no key slow", []edit{
		{"internal/delivery/planner_write.go", "s.shedAt = s.shedAt.Add(now.Sub(call.began))", ""},
	}, byTest("./internal/delivery", "TestASlowSourceMakesNoKeySlowAndHidesNone")},
	{"the versions in a ticket", []edit{
		{operators + "plan.go", "s.Previewed = previewed[id]", "_ = previewed"},
	}, byTest("./internal/admin", "TestAMessageThatDiedAgainIsNotTheOneThatWasPreviewed")},
	{"the audit log's memory of a ticket", []edit{
		{operators + "plan.go", "slices.BinarySearch(done, id); taken", "slices.BinarySearch(done, id); taken && false"},
	}, byTest("./internal/admin", "TestAStaleFindingUndoesNeitherADeliveryNorANewDoubt")},
	{"the refusal of a repeated finding after a new doubt", []edit{
		{operators + "rules.go", "case !request.Rechecked &&", "case s.State.Settled() && !request.Rechecked &&"},
	}, byTest("./internal/admin", "TestAStaleFindingUndoesNeitherADeliveryNorANewDoubt")},
	{"the tenant in a ticket", []edit{
		{operators + "pause.go", "digestOf(s.audit.Action, s.Destination, s.Tenant)", "digestOf(s.audit.Action, s.Destination)"},
	}, byTest("./internal/admin/web", "TestAnEmptyTenantIsNeverTakenForAll")},
	{"the refusal of an empty tenant", []edit{
		{operators + "web/body.go", `case value.String() == "", value.IsArray()`, "case value.IsArray()"},
	}, byTest("./internal/admin/web", "TestAnEmptyTenantIsNeverTakenForAll")},
	{"the refusal of a mistyped tenant", []edit{
		{operators + "pause.go", "case unknown.isSlip() &&", "case false &&"},
	}, byTest("./internal/admin/web", "TestTheAPIShowsPausesAndResumesATenant")},
	{"the last pause in a ticket", []edit{
		{operators + "pause.go", "last := pauses[s.Tenant]; last != nil {", "last := pauses[s.Tenant]; false {"},
	}, byTest("./internal/admin/web", "TestAStaleFormNeitherLiftsALaterPauseNorPausesAgain")},

	{"the noticing of a new branch", []edit{
		{guard + "follow.go", "if Branched(l) || len(m.wentBack(l)) > 0 {", "if len(m.wentBack(l)) > 0 {"},
	}, bySimulation},
	{"the refusal of a lease while its destination has a fork", []edit{
		{simulated + "store_write.go", "case q.fork != nil && request.Step == 1:", "case false:"},
		{guard + "guard.go", "err != nil || Forked(l, request.Destination) {", "err != nil || l == nil {"},
	}, bySimulation},
	{"a relay's memory of where the leases were", []edit{
		{guard + "guard.go", "if g.memory.seen[destination].Before(s.Position) {", "if false {"},
	}, byTest(bySimulation.pkg, "TestALeaseThatWentBackProvesALoss")},
	{"the wait for every relay that could have taken over", []edit{
		{guard + "guard.go", "!fork.Lost && !absent}", "!fork.Lost && (true || absent)}"},
	}, byTest(bySimulation.pkg, "TestALapsedOwnersClaimStandsOnlyOnceEveryRelayIsBack")},
	{"the mere claim of an owner whose lease ran out, on PostgreSQL", []edit{
		{postgresSQL, "SET claimed = true WHERE", "SET claimed = false WHERE"},
	}, byTest("./internal/outbox/sqlstore", "TestNeitherALapsedOwnerNorANewOneVouches")},
	{"the lease in which an owner may vouch", []edit{
		{guard + "guard.go", "overdue >= 0 {", "true {"},
	}, byTest(bySimulation.pkg, "TestAForkIsDueOnlyAfterALease")},
	{"the second read after a fork", []edit{
		{"internal/outbox/sqlstore/lineage.go", `"lineage_revise", outbox.RevisionLeap`, `"lineage_revise", 0`},
	}, byTest("./internal/outbox/sqlstore", "TestAnOwnersWriteVouchesUnlessTheLossIsCertain")},
	{"the refusal of a write in an unrecorded history on PostgreSQL", []edit{
		{"sql/postgres/routines/lineage.sql", "WHERE was.single AND (", "WHERE false AND ("},
	}, byTest("./internal/outbox/sqlstore", "TestAWriteWaitsForANewHistoryToBeRecordedAndThenDistrustsItsReads")},
	{"the doubt about a dead message after lost commits", []edit{
		{operators + "forked.go", "if r.State.Settled() ||", "if r.State.Settled() || r.State == outbox.Dead ||"},
	}, byTest(bySimulation.pkg, "TestADeadMessageMayHaveBeenReplayedInALostHistory")},
	{"the end of a worker before its successor starts", []edit{
		{engine + "engine_routes.go", "s.active.stop()\n", "s.active.stop()\ne.advance(destination)\n"},
	}, byTest("./integration", "TestAStopDoesNotWaitForASlowReloadAndSIGHUPDoesNotEndIt")},
	{"the wait for the rest of a half-written file", []edit{
		{"internal/server/reload.go", "halfThere || writtenSince", "halfThere && writtenSince"},
	}, byTest("./integration", "TestAHalfWrittenFileRemovesNothingAndAReorderedOneDisturbsNothing")},
	{"the absence of secrets from the stored digests", []edit{
		{"internal/roster/digest.go", "case isSecret(key, s, s.Value.Get()):", "case false:"},
	}, byTest("./internal/roster", "TestDigestsHoldNoSecretAndShowRealDifferences")},
	{"the number in the id of a repeated result", []edit{
		{"internal/outbox/result_identity.go", "if before > 0 {", "if false {"},
	}, bySimulation},
	{"the silence about a state that has not changed", []edit{
		{"internal/outbox/result.go", " || u.State == was.State {", " {"},
	}, bySimulation},
	{"the key that keeps the results of a keyless message in order", []edit{
		{"internal/outbox/result.go", `if original.Key == "" &&`, "if false &&"},
	}, bySimulation},
	{"the key of a moved copy's result", []edit{
		{"internal/outbox/result.go", `original.OriginalID != "" || `, ""},
	}, byTest("./internal/outbox", "TestResultsOfAMessageWithoutAKeyShareOneOnlyIfThereMayBeSeveral")},
	{"the routes that a moved copy inherits", []edit{
		{"internal/outbox/result.go", "r = r.For(from, was.History); ", ""},
	}, byTest("./integration", "TestWhoeverWouldHaveHeardOfAnOriginalHearsOfItsCopyAtAnotherDestination")},
	{"the present doubt of a copy's originals", []edit{
		{operators + "copies.go", "if r == nil {", "if r == nil || slices.Contains(s.originals, r) {"},
	}, byTest("./internal/admin", "TestAResultIsFinalOnceNothingInItsChainMayHaveTakenEffect")},
	{"a cancel's look at the history before the forks", []edit{
		{"sql/postgres/routines/cancel.sql", "IF {schema}.has_new_history() THEN", "IF false THEN"},
		{"sql/postgres/routines/cancel.sql", "source_ids) > 1);", "source_ids) > 1 OR {schema}.has_new_history());"},
	}, byTest("./internal/admin", "TestACancelSeesAFailoverThatIsRecordedWhileItLooks")},
	{"the payload in the result of a message that is given up", []edit{
		{engine + "judge.go", `c != giveUp || row.Flaw == "" &&`, "c != giveUp || false &&"},
	}, byTest("./internal/delivery", "TestALargePayloadIsLoadedToBeGivenUpOnlyForItsResult")},
	{"the count of states in a shortened history", []edit{
		{"internal/outbox/history.go", "if try.Reached != nil {", "if false {"},
	}, byTest("./internal/outbox", "TestEachEntryIntoAStateIsOneResult")},
	{"the mend in a ticket", []edit{
		{operators + "plan.go", "if !bytes.Equal(t.Mend, p.request.digest(t.Run)) {", "if !bytes.Equal(nil, nil) {"},
	}, byTest("./internal/admin/web", "TestTheAPIMendsAMessage")},
	{"the refusal of a hidden secret in a new payload", []edit{
		{operators + "mend.go", "case bytes.Contains(payload, hidden) &&", "case false &&"},
	}, byTest("./internal/admin/web", "TestTheConsoleMendsAMessageAndNeverSendsAHiddenSecret")},
	{"the ids that were settled by hand", []edit{
		{"internal/outbox/sqlstore/retention.go", "true, s.PurgeBatch, true)", "true, s.PurgeBatch, false)"},
	}, byTest("./integration", "TestAnIDThatWasSettledByHandStaysRefusedAndTraceable")},
	{"RabbitMQ's mandatory flag", []edit{
		{rabbit + "lane.go", "mandatory, immediate = true, false", "mandatory, immediate = false, false"},
	}, byTest("./"+rabbit, "TestAMessageIsPersistentAndMandatory")},
	{"RabbitMQ's persistence", []edit{
		{rabbit + "compose.go", "DeliveryMode: amqp.Persistent", "DeliveryMode: amqp.Transient"},
	}, byTest("./"+rabbit, "TestAMessageIsPersistentAndMandatory")},
	{"the return that outweighs an ack", []edit{
		{rabbit + "session.go", "case f.returned:", "case false:"},
	}, byTest("./"+rabbit, "TestNoReturnedMessageIsConfirmedInAnyOrderOfAnswers")},
	{"the second listener for returns", []edit{
		{rabbit + "lane.go", "range l.returns {\n\t\tfor len", "range l.returns[:1] {\n\t\tfor len"},
	}, byTest("./"+rabbit, "TestAReturnThatOneListenerMissesStillCounts")},
	{"the doubt after a return of an unknown id", []edit{
		{rabbit + "lane.go", "f.suspect = true", "f.suspect = false"},
	}, byTest("./"+rabbit, "TestAReturnOfAnUnknownIDConfirmsNothing")},
	{"one copy of an id on a link", []edit{
		{rabbit + "session.go", "ahead := s.ids[f.id]", "ahead := s.ids[\"\"]"},
	}, byTest("./"+rabbit, "TestAnIDIsNotWrittenWhileACopyHasNoAnswer")},
	{"the nack that is no ack", []edit{
		{rabbit + "session.go", "if !f.confirm.Acked() {", "if false {"},
	}, byTest("./"+rabbit, "TestANackIsDoubtThoughALaterAckCoversIt")},
	{"the key that waits for an unanswered copy", []edit{
		{rabbit + "session.go", "ahead = s.keys[f.key]", "ahead = s.keys[\"\"]"},
	}, byTest("./"+rabbit, "TestAKeyWaitsUntilTheBrokerHasDealtWithACopyThatWasGivenUp")},
	{"the lane of its own for a larger message", []edit{
		{rabbit + "session.go", "proven && f.size <= s.proofs.largest", "proven"},
	}, byTest("./"+rabbit, "TestALargerMessageThanAnyBeforeHasALaneToItself")},
	{"the proof that runs out", []edit{
		{rabbit + "proofs.go", "now.Sub(p.ackedAt[r]) < p.lasts", "!p.ackedAt[r].IsZero()"},
	}, byTest("./"+rabbit, "TestARouteThatHasRestedIsProvedAgain")},
	{"the doubt on a lane that was closed", []edit{
		{rabbit + "session.go", "case !isRefusal || i < len(l.flights)-1:", "case !isRefusal:"},
	}, byTest("./"+rabbit, "TestARouteThatIsRefusedWhileInUseTakesOnlyItsOwnMessages")},
	{"the check of a frame's size", []edit{
		{rabbit + "session.go", "headerFrameSize(f.content) > frame", "headerFrameSize(f.content) > frame+1"},
	}, byTest("./"+rabbit, "TestHeadersMayFillTheFrame")},
	{"the headers that would reroute", []edit{
		{rabbit + "compose.go", "Reserved: steering", "Reserved: nil"},
	}, byTest("./"+rabbit, "TestWhatWouldCostAChannelOrTheConnectionIsNeverWritten")},
	{"the stale batch of a frozen relay", []edit{
		{rabbit + "socket.go", "time.Since(sendBy) > sendGrace", "false"},
	}, byTest("./"+rabbit, "TestARelayThatWasFrozenSendsNothingStale")},
	{"the reset of a link that is given up", []edit{
		{rabbit + "socket.go", "SetLinger(0)", "SetLinger(-1)"},
	}, byTest("./"+rabbit, "TestARelayThatWasFrozenSendsNothingStale")},
	{"the end of the wait for another routing key's confirm", []edit{
		{rabbit + "session.go", "now.Sub(scout.scoutedAt) > scoutPatience", "false"},
	}, byTest("./"+rabbit, "TestAStuckQueueHoldsUpNoOtherRoutingKeyOfItsFamily")},
	{"the stop at a blocked broker", []edit{
		{rabbit + "publisher.go", "err = p.session.link.blocked()", "err = nil"},
	}, byTest("./"+rabbit, "TestAnAlarmThatWasRaisedBeforehandTakesOneMessage")},
	{"the attempt that a blocked broker does not cost", []edit{
		{engine + "planner_breaker.go", "charged = f.Fault != FaultDestination", "charged = true"},
	}, byTest("./internal/delivery", "TestDoubtThatIsTheDestinationsFaultSpendsNoAttempt")},

	{"Kafka: the lease after a claim", []edit{
		{kafka + "transaction.go", "\tif b.late() {\n\t\treturn errSkip\n\t}\n\tfor _, step", "\tfor _, step"},
	}, byTest("./"+kafka, "TestAStaleRelayCommitsNothingAfterATakeover")},
	{"Kafka: the new claim for doubt", []edit{
		{kafka + "transaction.go", "b.producer == nil || slices.ContainsFunc(b.jobs, (*job).inDoubt) {", "b.producer == nil {"},
	}, byTest("./"+kafka, "TestDoubtIsJudgedOnlyAfterEveryOtherProducerHasBeenFenced")},
	{"Kafka: the reading of receipts after a claim", []edit{
		{kafka + "transaction.go", "return b.lane.recent.catchUp(ctx, log, b.lane.reading())", "return nil"},
	}, byTest("./"+kafka, "TestAFencedRelayReadsTheReceiptsBeforeItGoesOn")},
	{"Kafka: the single sending of a commit", []edit{
		{kafka + "cluster.go", "return time.Nanosecond", "return 0"},
	}, byTest("./"+kafka, "TestACommitThatArrivesLateDoesNotCommitTheNextTransaction")},
	{"Kafka: the confirmed end of the receipts", []edit{
		{kafka + "transaction.go", "err = log.confirmEnd(ctx)", "_ = log"},
	}, byTest("./"+kafka, "TestADeposedLeadersOldEndHidesNoReceipt")},
	{"Kafka: the receipt that was aborted", []edit{
		{kafka + "reading.go", "r.end(record.ProducerID, fate(key[3]))", "r.end(record.ProducerID, committed)"},
	}, byTest("./"+kafka, "TestACommitThatNeverArrivedIsAbortedAndSentAgain")},
	{"Kafka: the receipt whose transaction has no end", []edit{
		{kafka + "reading.go", "r.end(producerID, unended)", "r.end(producerID, aborted)"},
	}, byTest("./"+kafka, "TestAReceiptThatCannotBeJudgedSettlesNothing")},
	{"Kafka: the mark that is older than the doubt", []edit{
		{kafka + "search.go", "oldest < j.doubtSince.UnixMilli()", "oldest != 0"},
	}, byTest("./"+kafka, "TestDoubtThatTheReceiptsDoNotReachIsUnresolved")},
	{"Kafka: the mark of records that are gone", []edit{
		{kafka + "search.go", "if m.offset >= readFrom {", "if readFrom >= 0 {"},
	}, byTest("./"+kafka, "TestAMarkVouchesOnlyForWhatIsLeftOfItsOwnTopic")},
	{"Kafka: the mark of an earlier topic", []edit{
		{kafka + "reading.go", "m.topicID == topicID && ", ""},
	}, byTest("./"+kafka, "TestAMarkVouchesOnlyForWhatIsLeftOfItsOwnTopic")},
	{"Kafka: the allowance for a clock that was set back", []edit{
		{kafka + "search.go", "since-s.jump.Milliseconds()", "since"},
	}, byTest("./"+kafka, "TestAClockThatIsSetBackHidesNoReceipt")},
	{"Kafka: the second reading of what the index points to", []edit{
		{kafka + "search.go", "len(s.wanted) > 0 && known.births.holdsAny(born)", "false"},
	}, byTest("./"+kafka, "TestARestoredSourceFindsReceiptsFromDaysBack")},
	{"Kafka: the topic in a receipt", []edit{
		{kafka + "search.go", "case message.topic != receipt.topic:", "case false:"},
	}, byTest("./"+kafka, "TestOnlyTheTopicThatWasMadeAnewLeavesDoubtUnresolved")},
	{"Kafka: the content in a receipt", []edit{
		{kafka + "search.go", "case message.content != receipt.content:", "case false:"},
	}, byTest("./"+kafka, "TestTheSameIDWithOtherContentIsNeverDelivered")},
	{"Kafka: the lane of a new source id", []edit{
		{kafka + "transaction.go", "b.lane == nil || b.lane.sourceID != sourceID", "b.lane == nil"},
	}, byTest("./"+kafka, "TestANewSourceIDHasItsOwnTransactionsAndReceipts")},
	{"Kafka: the abort when a key has a gap", []edit{
		{kafka + "transaction.go", "if j.written && j.heldBack() {", "if false {"},
	}, byTest("./"+kafka, "TestAKeyKeepsItsOrderAcrossTopics")},
	{"Kafka: the one parcel for a key without transactions", []edit{
		{kafka + "rounds.go", "case !b.transactional && j.before != nil &&", "case false && j.before != nil &&"},
	}, byTest("./"+kafka, "TestAKeyKeepsItsOrderAcrossTopics")},
	{"Kafka: the abort after a write without an answer", []edit{
		{kafka + "rounds.go", "\t\tif p.unsure {\n", "\t\tif false {\n"},
	}, byTest("./"+kafka, "TestAWriteThatIsNeverAnsweredIsNotCommitted")},
	{"Kafka: the lease of each round without transactions", []edit{
		{kafka + "rounds.go", "!b.transactional && b.late()", "false"},
	}, byTest("./"+kafka, "TestWithoutTransactionsNoRoundStartsAfterTheLease")},
}
