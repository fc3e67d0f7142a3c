package simulation

// inTransfer is a safeguard of package transfer, in a file below it, which one of its tests must miss.
func inTransfer(name, file, old, instead, test string) mutation {
	return mutation{"transfers: " + name, []edit{{"internal/transfer/" + file, old, instead}}, byTest("./internal/transfer", test)}
}

func inSchedule(name, file, old, instead, test string) mutation {
	return mutation{"schedules: " + name, []edit{{file, old, instead}}, byTest("./internal/schedule", test)}
}

func init() {
	const schedule = "internal/schedule/schedule.go"
	mutations = append(mutations,
		inTransfer("the wait for open transactions' ids", "cursor/reading.go", "case len(h.Rivals) == 0:", "case true:", "TestARowThatCommitsLateArrives"),
		inTransfer("the age of open transactions", "cursor/reading.go", "age = max(age, t.Age)", "_ = t", "TestARowThatCommitsLateArrives"),
		inTransfer("the lag", "cursor/reading.go", ".Add(-r.Lag)", "", "TestATimeCursorReadsItsLagAgain"),
		inTransfer("the list of rows that were loaded", "position_move.go", "tx.Exec(p.Marks.Remember(reached.Mark))", `tx.Exec("SELECT 1")`,
			"TestAnIDCursorLoadsEachRowOnce"),
		inTransfer("the check for a gap behind the position", "position_move.go", "continues && p.Move.From <= held.Mark:", "continues:",
			"TestARestoredDatabaseLeavesNoGap"),
		inTransfer("the reverse order of deletes", "change.go", "range slices.Backward(l.parts)", "range l.parts",
			"TestTablesAreLoadedInOrderAndDeletedFromInReverse"),
		inTransfer("the moving of sequences", "counter.go", "} else if lag > 0 {", "} else if false {",
			"TestIdentitiesKeepTheirValuesAndTheNextInsertFollowsThem"),
		inTransfer("the bound on values drawn from Oracle's sequence", "counter.go", "if tx.Traits.DrawsCounters &&", "if false &&",
			"TestOraclesIdentityIsDrawnPastTheLoadedValues"),
		inTransfer("the word that a sequence was not moved", "counter.go", "p.warn(p.lacksCounterGrant(c))", "",
			"TestOraclesIdentityIsDrawnPastTheLoadedValues"),
		inTransfer("the comparison of identities", "mapping/filled.go", "if p.Fill == Identity {", "if false {",
			"TestAnIdentityBesideTheKeysIsNeverLeftDifferent"),
		inTransfer("the checks of what apply copies", "mapping/copies.go", "if to.Column != c.Name ||", "if true ||",
			"TestWhatApplyCopiesStraightGetsItsColumnsChecks"),
		inSchedule("the wait for an unfinished batch", schedule, "case !at.running() && !at.stuck():", "case !at.stuck():",
			"TestAnUnfinishedBatchIsFinishedFirst"),
		inSchedule("the wait for a refused batch", schedule, "case !at.running() && !at.stuck():", "case !at.running():",
			"TestARefusedBatchHoldsTheScheduleUntilItIsAbandoned"),
		inSchedule("the one move of a schedule", "internal/outbox/sqlstore/schedule.go", "err != nil || !moved ||", "err != nil ||",
			"TestRivalsMoveAScheduleOnce"),
	)
}
