-- One row per destination: its lease, which every writer of its messages locks first.
IF OBJECT_ID(N'{schema}.destinations') IS NULL
CREATE TABLE {schema}.destinations (
    name           nvarchar(400) COLLATE Latin1_General_BIN2 NOT NULL PRIMARY KEY,
    owner          nvarchar(200) NULL,
    lease_until    datetime2(6) NULL,
    -- Rises when the lease changes hands, with each write of the owner, and with each write of an operator.
    epoch          bigint NOT NULL DEFAULT 0,
    step           bigint NOT NULL DEFAULT 0,
    revision       bigint NOT NULL DEFAULT 0,
    paused         bit NOT NULL DEFAULT 0,
    -- JSON: the messages that the owner may have sent and has not yet recorded.
    marks          nvarchar(max) NULL,
    breaker_since  datetime2(6) NULL,
    breaker_reason nvarchar(2000) NULL,
    -- The settled messages that are kept, so that nobody has to count them.
    delivered      bigint NOT NULL DEFAULT 0,
    rejected       bigint NOT NULL DEFAULT 0,
    discarded      bigint NOT NULL DEFAULT 0,
    -- The delivered and rejected messages that retention has removed, so that throughput can be told from the counts.
    purged         bigint NOT NULL DEFAULT 0
);
GO

-- The relay's own routines. Each reaches messages only by seeks and row locks, so that it never meets a producer's
-- uncommitted row. They are procedures because a driver declares text arguments by their length, and a plain batch would
-- be compiled again for each.

IF OBJECT_ID(N'{schema}.read_ready') IS NULL EXEC (N'CREATE PROCEDURE {schema}.read_ready AS RETURN 0;');
GO
-- The oldest ready messages of a destination, from one snapshot.
ALTER PROCEDURE {schema}.read_ready
    @destination nvarchar(400), @in_hand nvarchar(max), @limit int, @max_bytes bigint, @from bigint, @to bigint,
    @run_first bigint, @run_last bigint
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @skip TABLE (seq bigint NOT NULL PRIMARY KEY);
    INSERT INTO @skip (seq) SELECT CONVERT(bigint, value) FROM OPENJSON(@in_hand);

    IF NOT EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND is_read_committed_snapshot_on = 1)
        SET TRANSACTION ISOLATION LEVEL SNAPSHOT;

    SELECT m.seq, sized.hold, m.message_id, m.ordering_key, m.type,
           CONVERT(nvarchar(max), CASE WHEN sized.hold = 0 THEN m.headers END),
           CONVERT(nvarchar(max), CASE WHEN sized.hold = 0 THEN m.payload END),
           CASE WHEN sized.hold = 0 THEN m.payload_bytes END,
           m.created_at, m.state, m.attempts, COALESCE(m.forgiven, 0), m.retrying_ms, m.doubt_since, m.resend_until,
           m.quiet_at, m.endpoint, m.last_error,
           CONVERT(nvarchar(max), CASE WHEN sized.hold = 0 THEN m.history END)
    FROM (
        SELECT seq, hold,
               SUM(CASE WHEN hold = 0 THEN size ELSE 0 END) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING)
                   - CASE WHEN hold = 0 THEN size ELSE 0 END AS bytes_before
        FROM (
            SELECT r.seq,
                   CONVERT(bigint, COALESCE(DATALENGTH(r.payload) / 2, DATALENGTH(r.payload_bytes))
                       + COALESCE(DATALENGTH(r.headers) / 2, 0) + COALESCE(DATALENGTH(r.history) / 2, 0)) AS size,
                   CASE WHEN r.deliver_at > TODATETIMEOFFSET(r.created_at, 0) THEN 2
                        WHEN EXISTS (SELECT 1 FROM {schema}.messages p WITH (INDEX (messages_lane), FORCESEEK)
                                     WHERE p.lane = 2 AND p.destination = @destination
                                       AND p.parked_key = CONVERT(nvarchar(200), r.ordering_key) AND p.seq < r.seq) THEN 1
                        ELSE 0 END AS hold
            FROM (
                SELECT TOP (@limit) i.seq
                FROM {schema}.messages i WITH (INDEX (messages_lane), FORCESEEK)
                WHERE i.lane = 0 AND i.destination = @destination AND i.parked_key IS NULL AND i.seq BETWEEN @from AND @to
                  AND i.seq + 0 NOT BETWEEN @run_first AND @run_last
                  AND NOT EXISTS (SELECT 1 FROM @skip s WHERE s.seq = i.seq)
                ORDER BY i.seq
            ) oldest
            JOIN {schema}.messages r WITH (FORCESEEK) ON r.seq = oldest.seq
        ) held
    ) sized
    JOIN {schema}.messages m WITH (FORCESEEK) ON m.seq = sized.seq
    WHERE sized.bytes_before < @max_bytes
    ORDER BY sized.seq
    OPTION (LOOP JOIN, FORCE ORDER, MAXDOP 1);
END;
GO

IF OBJECT_ID(N'{schema}.apply_changes') IS NULL EXEC (N'CREATE PROCEDURE {schema}.apply_changes AS RETURN 0;');
GO
-- The caller holds the lock on the destination's lease.
ALTER PROCEDURE {schema}.apply_changes
    @destination nvarchar(400), @relay nvarchar(200), @suspicions nvarchar(max), @updates nvarchar(max),
    @park nvarchar(max), @schedule nvarchar(max), @release nvarchar(max), @release_each int, @results nvarchar(max),
    @delivered bigint, @rejected bigint, @discarded bigint, @joined_texts nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(6) = SYSUTCDATETIME();

    -- The JSON refers to free text, and to lists of seqs, by number.
    -- Each piece is "number:text", with U+001E escaping itself and the separator.
    DECLARE @texts TABLE (number int NOT NULL PRIMARY KEY, body nvarchar(max) NOT NULL);
    IF @joined_texts <> N''
        INSERT INTO @texts (number, body)
        SELECT CONVERT(int, LEFT(piece, CHARINDEX(N':', piece + N':') - 1)),
               REPLACE(REPLACE(SUBSTRING(piece, CHARINDEX(N':', piece) + 1, 1000000000), NCHAR(30) + N's', NCHAR(31)),
                       NCHAR(30) + N'e', NCHAR(30))
        FROM (SELECT CONVERT(nvarchar(max), value) COLLATE Latin1_General_BIN2 AS piece
              FROM STRING_SPLIT(@joined_texts COLLATE Latin1_General_BIN2, NCHAR(31))) pieces
        WHERE DATALENGTH(piece) > 0;

    IF @suspicions <> N'[]'
        UPDATE m
        SET state = CASE WHEN m.state = 'pending' THEN 'retrying' ELSE m.state END,
            doubt_since = COALESCE(m.doubt_since, s.doubt_since),
            resend_until = CASE WHEN m.resend_until < s.resend_until THEN m.resend_until ELSE s.resend_until END,
            quiet_at = CASE WHEN m.quiet_at > s.quiet_at THEN m.quiet_at ELSE s.quiet_at END,
            endpoint = (SELECT body FROM @texts WHERE number = s.endpoint),
            last_error = N'a relay stopped while it may have been sending this message'
        FROM OPENJSON(@suspicions) WITH (
            seqs int, doubt_since datetime2(6), resend_until datetime2(6), quiet_at datetime2(6), endpoint int) s
        CROSS APPLY OPENJSON((SELECT body FROM @texts WHERE number = s.seqs)) AS listed
        INNER JOIN {schema}.messages m WITH (FORCESEEK, ROWLOCK) ON m.seq = CONVERT(bigint, listed.value)
        WHERE m.lane + 0 <> 3
        OPTION (LOOP JOIN, FORCE ORDER);

    IF @updates <> N'[]'
        UPDATE m
        SET lane = u.lane, parked_key = CASE WHEN u.lane = 2 THEN CONVERT(nvarchar(200), m.ordering_key) END,
            state = u.state, attempts = u.attempts, forgiven = u.forgiven, retrying_ms = u.retrying_ms,
            wake_at = u.wake_at, doubt_since = u.doubt_since, resend_until = u.resend_until, quiet_at = u.quiet_at,
            endpoint = (SELECT body FROM @texts WHERE number = u.endpoint),
            relay = CASE WHEN @relay = N'' THEN m.relay ELSE @relay END,
            last_error = (SELECT body FROM @texts WHERE number = u.last_error),
            history = (SELECT body FROM @texts WHERE number = u.history),
            result_code = u.result_code,
            result_status = (SELECT body FROM @texts WHERE number = u.result_status),
            result = (SELECT body FROM @texts WHERE number = u.result),
            settled_at = CASE WHEN u.lane = 3 THEN @now END
        FROM OPENJSON(@updates) WITH (
            seqs int, lane smallint, state varchar(10), attempts int, forgiven int, retrying_ms bigint,
            wake_at datetime2(6), doubt_since datetime2(6), resend_until datetime2(6), quiet_at datetime2(6),
            endpoint int, last_error int, history int, result_code int, result_status int, result int) u
        CROSS APPLY OPENJSON((SELECT body FROM @texts WHERE number = u.seqs)) AS listed
        INNER JOIN {schema}.messages m WITH (FORCESEEK, ROWLOCK) ON m.seq = CONVERT(bigint, listed.value)
        OPTION (LOOP JOIN, FORCE ORDER);

    IF @park <> N'[]'
        UPDATE m SET lane = 2, parked_key = CONVERT(nvarchar(200), m.ordering_key),
            wake_at = CASE WHEN m.state = 'unresolved' THEN DATEADD(minute, 1, @now) END
        FROM OPENJSON(@park) listed
        JOIN {schema}.messages m WITH (FORCESEEK, ROWLOCK) ON m.seq = CONVERT(bigint, listed.value)
        OPTION (LOOP JOIN, FORCE ORDER);

    IF @schedule <> N'[]'
        UPDATE m
        SET lane = 1,
            wake_at = CASE WHEN m.deliver_at > '9999-01-01T00:00:00+00:00' THEN CONVERT(datetime2(6), '9999-01-01T00:00:00')
                           ELSE CONVERT(datetime2(6), SWITCHOFFSET(m.deliver_at, 0)) END
        FROM OPENJSON(@schedule) listed
        JOIN {schema}.messages m WITH (FORCESEEK, ROWLOCK) ON m.seq = CONVERT(bigint, listed.value)
        OPTION (LOOP JOIN, FORCE ORDER);

    IF @release <> N'[]' AND EXISTS (
        SELECT 1 FROM {schema}.messages WITH (INDEX (messages_lane), FORCESEEK, ROWLOCK)
        WHERE lane = 2 AND destination = @destination)
    BEGIN
        DECLARE @followers TABLE (seq bigint NOT NULL PRIMARY KEY);
        INSERT INTO @followers (seq)
        SELECT DISTINCT follower.seq
        FROM OPENJSON(@release) listed
        JOIN {schema}.messages leader WITH (FORCESEEK, ROWLOCK) ON leader.seq = CONVERT(bigint, listed.value)
        CROSS APPLY (
            SELECT TOP (@release_each) p.seq
            FROM {schema}.messages p WITH (INDEX (messages_lane), FORCESEEK, ROWLOCK)
            WHERE p.lane = 2 AND p.destination = @destination AND p.parked_key = CONVERT(nvarchar(200), leader.ordering_key)
              AND p.wake_at IS NULL AND p.state IN ('pending', 'retrying')
            ORDER BY p.seq
        ) follower
        OPTION (LOOP JOIN, FORCE ORDER);

        UPDATE m SET lane = 0, parked_key = NULL
        FROM @followers f
        JOIN {schema}.messages m WITH (FORCESEEK, ROWLOCK) ON m.seq = f.seq
        OPTION (LOOP JOIN, FORCE ORDER);
    END;

    IF @results <> N'[]'
        INSERT INTO {schema}.messages (message_id, destination, ordering_key, type, headers, payload)
        SELECT r.message_id, (SELECT body FROM @texts WHERE number = r.destination),
               (SELECT body FROM @texts WHERE number = r.ordering_key), r.type,
               (SELECT body FROM @texts WHERE number = r.headers), (SELECT body FROM @texts WHERE number = r.payload)
        FROM OPENJSON(@results) WITH (
            place int, message_id nvarchar(128), destination int, ordering_key int, type nvarchar(10), headers int,
            payload int) r
        WHERE NOT EXISTS (SELECT 1 FROM {schema}.messages m WITH (FORCESEEK, ROWLOCK)
                          WHERE m.message_id = r.message_id COLLATE Latin1_General_BIN2)
        ORDER BY r.place
        OPTION (LOOP JOIN);

    IF @delivered <> 0 OR @rejected <> 0 OR @discarded <> 0
        UPDATE {schema}.destinations
        SET delivered = delivered + @delivered, rejected = rejected + @rejected, discarded = discarded + @discarded
        WHERE name = @destination;
END;
GO

IF OBJECT_ID(N'{schema}.wake_due') IS NULL EXEC (N'CREATE PROCEDURE {schema}.wake_due AS RETURN 0;');
GO
-- The caller holds the lock on the destination's lease.
ALTER PROCEDURE {schema}.wake_due @destination nvarchar(400), @limit int
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(6) = SYSUTCDATETIME();
    DECLARE @due TABLE (seq bigint NOT NULL PRIMARY KEY);
    INSERT INTO @due (seq)
    SELECT TOP (@limit) seq FROM {schema}.messages WITH (INDEX (messages_waking), FORCESEEK, ROWLOCK)
    WHERE destination = @destination AND wake_at <= @now
    ORDER BY wake_at, seq;
    IF @@ROWCOUNT = 0 RETURN 0;

    UPDATE m SET lane = 0, parked_key = NULL, wake_at = NULL
    FROM @due d
    JOIN {schema}.messages m WITH (FORCESEEK, ROWLOCK) ON m.seq = d.seq
    WHERE m.lane + 0 = 2
    OPTION (LOOP JOIN, FORCE ORDER);

    -- A scheduled message takes a new place at the end of its key. Only an insert can give it a new identity value.
    DECLARE @moved TABLE (
        seq bigint NOT NULL PRIMARY KEY, wake_at datetime2(6), created_at datetime2(6), state varchar(10),
        message_id nvarchar(128), ordering_key nvarchar(200), type nvarchar(200), headers nvarchar(max),
        payload nvarchar(max), payload_bytes varbinary(max), doubt_since datetime2(6), resend_until datetime2(6),
        quiet_at datetime2(6), last_error nvarchar(2000), history nvarchar(max), reissue_of nvarchar(128));
    INSERT INTO @moved
    SELECT m.seq, m.wake_at, m.created_at, m.state, m.message_id, m.ordering_key, m.type, m.headers, m.payload,
           m.payload_bytes, m.doubt_since, m.resend_until, m.quiet_at, m.last_error, m.history, m.reissue_of
    FROM @due d
    JOIN {schema}.messages m WITH (FORCESEEK, ROWLOCK) ON m.seq = d.seq
    WHERE m.lane + 0 = 1
    OPTION (LOOP JOIN, FORCE ORDER);
    IF @@ROWCOUNT = 0 RETURN 0;

    DELETE m
    FROM @moved d
    JOIN {schema}.messages m WITH (FORCESEEK, ROWLOCK) ON m.seq = d.seq
    OPTION (LOOP JOIN, FORCE ORDER);

    INSERT INTO {schema}.messages (
        destination, fell_due_at, created_at, state, message_id, ordering_key, type, headers, payload, payload_bytes,
        doubt_since, resend_until, quiet_at, last_error, history, reissue_of)
    SELECT @destination, wake_at, created_at, state, message_id, ordering_key, type, headers, payload, payload_bytes,
           doubt_since, resend_until, quiet_at, last_error, history, reissue_of
    FROM @moved
    ORDER BY wake_at, seq;
END;
GO

IF OBJECT_ID(N'{schema}.owner_write') IS NULL EXEC (N'CREATE PROCEDURE {schema}.owner_write AS RETURN 0;');
GO
-- Every write of a destination's owner. It locks the lease before it looks at the epoch: a test inside each UPDATE
-- would not fence one that waited on a row lock through a takeover. Its one row of output follows the commit.
ALTER PROCEDURE {schema}.owner_write
    @destination nvarchar(400), @relay nvarchar(200), @suspicions nvarchar(max), @updates nvarchar(max),
    @park nvarchar(max), @schedule nvarchar(max), @release nvarchar(max), @release_each int, @results nvarchar(max),
    @delivered bigint, @rejected bigint, @discarded bigint, @joined_texts nvarchar(max),
    @epoch bigint, @step bigint, @expected_revision bigint,
    @lease_ms int, @marks nvarchar(max), @breaker_since nvarchar(30), @breaker_reason nvarchar(2000), @wake_limit int
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    SET IMPLICIT_TRANSACTIONS OFF;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET DEADLOCK_PRIORITY LOW;
    SET LOCK_TIMEOUT 10000;
    DECLARE @verdict varchar(10) = 'fenced', @last_step bigint, @revision bigint = 0, @paused bit = 0,
            @next_wake datetime2(6);

    BEGIN TRANSACTION;
    UPDATE {schema}.destinations WITH (UPDLOCK, ROWLOCK) SET step = step WHERE name = @destination;
    -- Any step but the last or the one before it means that the database has lost commits.
    SELECT @last_step = step, @revision = revision, @paused = paused
    FROM {schema}.destinations
    WHERE name = @destination AND owner = @relay AND epoch = @epoch AND step IN (@step - 1, @step);

    IF @last_step IS NOT NULL
        SET @verdict = CASE WHEN @last_step = @step OR @expected_revision IN (-1, @revision) THEN 'written' ELSE 'stale' END;

    IF @verdict = 'written' AND @last_step < @step
    BEGIN
        EXEC {schema}.apply_changes @destination, @relay, @suspicions, @updates, @park, @schedule, @release,
            @release_each, @results, @delivered, @rejected, @discarded, @joined_texts;
        EXEC {schema}.wake_due @destination, @wake_limit;
        UPDATE {schema}.destinations
        SET step = @step, owner = CASE WHEN @lease_ms > 0 THEN @relay END,
            lease_until = DATEADD(millisecond, @lease_ms, SYSUTCDATETIME()),
            marks = CASE WHEN @marks <> N'' THEN @marks END,
            breaker_since = CONVERT(datetime2(6), NULLIF(@breaker_since, N'')),
            breaker_reason = NULLIF(@breaker_reason, N'')
        WHERE name = @destination;
    END;

    SELECT TOP (1) @next_wake = wake_at FROM {schema}.messages WITH (INDEX (messages_waking), FORCESEEK, ROWLOCK)
    WHERE destination = @destination AND wake_at IS NOT NULL
    ORDER BY wake_at;
    COMMIT TRANSACTION;

    SELECT @verdict, @revision, @paused, @next_wake, SYSUTCDATETIME();
END;
GO
