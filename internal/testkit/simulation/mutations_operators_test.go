package simulation

// inConsole is a safeguard which one of the tests of the console and the API must miss.
func inConsole(name, file, old, instead, test string) mutation {
	return mutation{"console: " + name, []edit{{file, old, instead}}, byTest("./"+operators+"web", test)}
}

func init() {
	const (
		routes  = operators + "web/web.go"
		session = operators + "web/session.go"
		visitor = operators + "web/visitor.go"
		pause   = operators + "pause.go"
	)
	mutations = append(mutations,
		inConsole("the refusal of a viewer", routes, "serve(refuseViewer)", "serve(handle)", "TestAViewerIsRefusedEveryAction"),
		inConsole("the role of a user", visitor, "account{name, user.Role,", "account{name, config.Operator,", "TestAViewerIsRefusedEveryAction"),
		inConsole("the payload that a viewer is not sent", operators+"show.go", "d.ContentHidden || r.Erased()", "r.Erased()",
			"TestAViewerIsSentNoContent"),
		inConsole("the answer that a viewer is not sent", "internal/outbox/sqlstore/viewer.go", "s.queries.WithoutContent(), true", "s.queries, true",
			"TestAViewerIsSentNoContent"),
		inConsole("the values of a batch that a viewer is not sent", operators+"web/transfers.go", "if !visitorOf(r).mayAct() {", "if false {",
			"TestARefusedBatchIsFinishedOrAbandonedInTheConsole"),
		inConsole("the name that was proved", visitor, `v.Name + " (for " + claimed.Actor + ")"`, "claimed.Actor + \"\"",
			"TestTheAuditLogHasTheNameThatWasProved"),
		inConsole("the name that needs its own token", visitor, "if strings.EqualFold(strings.TrimSpace(name), user) {", `if name == "" && user == "" {`,
			"TestTheAuditLogHasTheNameThatWasProved"),
		inConsole("the signing out on other relays", session, "return len(notes) > 0, err", "return len(notes) < 0, err",
			"TestSigningOutEndsTheCookieOnEveryRelay"),
		inConsole("the stale form to resume", pause, "s.report.Changed && s.previewed != state", "false", "TestAnOldFormLiftsNoNewerPause"),
		inConsole("the pause that a form was made for", pause, "digestOf(paused, lastRun)", "digestOf(paused, lastRun[:0])",
			"TestAnOldFormLiftsNoNewerPause"),
		inConsole("the record of a second pause", pause, "return o.Log(ctx, s.audit, nil)", "return nil", "TestAnOldFormLiftsNoNewerPause"),
		inConsole("the place at which a page ends", operators+"list.go", "s.endPage(places[s.limit-1])", "s.endPage(places[s.limit-1] + 1)",
			"TestPagingListsEachMessageOnceAndLeadsBack"),
		inConsole("the one order of settled and unsettled messages", operators+"list.go", "places := slices.Sorted(maps.Keys(s.found))",
			"places := slices.Sorted(maps.Keys(s.found))\n"+
				"slices.SortStableFunc(places, func(a, b int64) int { return cmp.Compare(s.found[a].State, s.found[b].State) })",
			"TestPagingListsEachMessageOnceAndLeadsBack"),
		mutation{"the second page of an erase", []edit{
			{operators + "erase_choice.go", `more = s.page.Next != ""`, "more = false"},
		}, byTest("./"+operators, "TestEraseTakesTheMatchesOfEveryPage")},
		mutation{"the unknown time at which a copy took its place", []edit{
			{"sql/sqlite/queries/operators_view.sql", "fell_due_at IS NULL AND reissue_of IS NULL", "fell_due_at IS NULL"},
		}, byTest("./"+operators, "TestASearchByTimeSkipsNothingBeforeAnOldMessageThatWasReissued")},
		mutation{"the findings that a long history keeps", []edit{
			{"internal/outbox/history.go", "return !t.bearsOnDoubt()", "return true"},
		}, byTest("./internal/outbox", "TestALongHistoryKeepsWhatOperatorsSaidOfItsDoubt")},
		mutation{"the batches in trouble that come first", []edit{
			{operators + "status_trouble.go", "return !s.needsPerson(b) })", "return false })"},
		}, byTest("./"+operators, "TestRunningBatchesHideNoneThatIsInTrouble")},
	)
}
