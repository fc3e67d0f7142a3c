-- name: view_may_begin
-- A database that does not allow snapshot transactions has read-committed snapshot: each query then has its own.
SELECT COUNT(*) FROM sys.databases WHERE name = DB_NAME() AND snapshot_isolation_state = 1;

-- name: view_begin
-- A batch without arguments sets the level for the connection, and so for the queries that follow.
SET TRANSACTION ISOLATION LEVEL SNAPSHOT;
SET NOCOUNT ON;
SET XACT_ABORT ON;
SET IMPLICIT_TRANSACTIONS OFF;
BEGIN TRANSACTION;

-- name: view_end
COMMIT TRANSACTION;

-- name: view_read_committed
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- name: view_clock
SELECT SYSUTCDATETIME(), (SELECT COUNT(*) FROM {schema}.unfinished_restore);

-- name: view_leases
SELECT name, owner, lease_until, paused, marks, breaker_since, breaker_cause, delivered, rejected, discarded, purged
FROM {schema}.destinations WHERE name = @p1
UNION ALL
SELECT name, owner, lease_until, paused, marks, breaker_since, breaker_cause, delivered, rejected, discarded, purged
FROM {schema}.destinations WHERE @p1 = N'';

-- name: with_outcome
-- Follows the message m wherever its columns or the filter are asked for. A first-try success keeps some of them in its run.
LEFT JOIN {schema}.outcomes o WITH (FORCESEEK (outcomes_id (id))) ON o.id = m.outcome
-- include: with_cancellation

-- name: plain_endpoint
-- The endpoint of the message m, without the scope that follows it while the message is in doubt.
CONVERT(nvarchar(2000), LEFT(m.endpoint, CHARINDEX(N' scope:', m.endpoint + N' scope:') - 1))

-- name: record_endpoint
ISNULL(
-- include: plain_endpoint
, o.endpoint)

-- name: view_backlog
DECLARE @abandoned TABLE (seq bigint NOT NULL PRIMARY KEY);
INSERT INTO @abandoned (seq) SELECT DISTINCT CONVERT(bigint, value) FROM OPENJSON(@p1);
DECLARE @now datetimeoffset = TODATETIMEOFFSET(SYSUTCDATETIME(), 0);
SELECT destination, state, last_error, endpoint, in_doubt, abandoned, CASE WHEN due_at > @now THEN 1 ELSE 0 END,
       tenant_paused, COUNT_BIG(*), MIN(due_at)
FROM (
    SELECT m.destination, CASE WHEN c.seq IS NULL THEN m.state ELSE 'discarded' END AS state, m.last_error,
           -- include: plain_endpoint
           AS endpoint,
           CASE WHEN m.doubt_since IS NULL THEN 0 ELSE 1 END AS in_doubt,
           CASE WHEN a.seq IS NULL THEN 0 ELSE 1 END AS abandoned,
           CASE WHEN t.paused = 1 THEN 1 ELSE 0 END AS tenant_paused,
           CASE WHEN m.deliver_at > TODATETIMEOFFSET(m.created_at, 0) THEN m.deliver_at
                ELSE TODATETIMEOFFSET(COALESCE(m.fell_due_at, m.created_at), 0) END AS due_at
    FROM {schema}.messages m WITH (FORCESEEK (messages_lane (lane)))
    LEFT JOIN @abandoned a ON a.seq = m.seq
    LEFT JOIN {schema}.tenants t ON t.destination = m.destination AND t.tenant = m.tenant
    -- include: with_cancellation
    WHERE m.lane < {settled} AND (DATALENGTH(@p2) = 0 OR m.tenant = @p2)
) unsettled
GROUP BY destination, state, last_error, endpoint, in_doubt, abandoned, CASE WHEN due_at > @now THEN 1 ELSE 0 END, tenant_paused;

-- name: is_queued
m.lane IN ({ready}, {parked}) AND (m.lane = {parked} OR m.deliver_at IS NULL OR m.deliver_at <= TODATETIMEOFFSET(m.created_at, 0))
AND NOT EXISTS (SELECT 1 FROM {schema}.cancellations c WHERE c.destination = m.destination AND c.seq = m.seq)

-- name: view_blocked_keys
SELECT k.destination, k.keys, k.all_waiting, k.ordering_key, k.waiting,
       (SELECT message_id FROM {schema}.messages WHERE seq = k.head)
FROM (
    SELECT destination, ordering_key, head, waiting, COUNT(*) OVER (PARTITION BY destination) AS keys,
           SUM(waiting) OVER (PARTITION BY destination) AS all_waiting,
           ROW_NUMBER() OVER (PARTITION BY destination ORDER BY waiting DESC, head) AS place
    FROM (
        SELECT m.destination, CONVERT(nvarchar(200), m.ordering_key) AS ordering_key,
               MIN(CASE WHEN m.state IN ('dead', 'unresolved') THEN m.seq END) AS head,
               SUM(CASE WHEN m.state NOT IN ('dead', 'unresolved') AND (DATALENGTH(@p2) = 0 OR m.tenant = @p2) THEN 1 ELSE 0 END) AS waiting
        FROM {schema}.messages m WITH (FORCESEEK (messages_lane (lane)))
        WHERE m.ordering_key IS NOT NULL AND
            -- include: is_queued
        GROUP BY m.destination, CONVERT(nvarchar(200), m.ordering_key)
        HAVING MAX(CASE WHEN DATALENGTH(@p2) = 0 OR m.tenant = @p2 THEN 1 ELSE 0 END) = 1
    ) by_key
    WHERE head IS NOT NULL AND waiting > 0
) k
WHERE k.place <= @p1
ORDER BY k.destination, k.place;

-- name: view_key_queue
SELECT q.ahead, q.behind, (SELECT message_id FROM {schema}.messages WHERE seq = q.head)
FROM (
    SELECT COUNT(CASE WHEN m.seq < @p3 THEN 1 END) AS ahead, COUNT(CASE WHEN m.seq > @p3 THEN 1 END) AS behind,
           MIN(CASE WHEN m.seq < @p3 THEN m.seq END) AS head
    FROM {schema}.messages m WITH (FORCESEEK (messages_lane (lane, destination)))
    WHERE m.destination = @p1 AND m.ordering_key = @p2 AND (m.parked_key IS NULL OR m.parked_key IN (N'', @p2)) AND
        -- include: is_queued
) q;

-- name: record_columns
-- The wake_at of a scheduled message only repeats its deliver_at.
m.seq, m.message_id, m.destination, m.ordering_key, m.type,
CASE WHEN c.seq IS NOT NULL THEN 'discarded' WHEN m.outcome IS NULL THEN m.state ELSE 'delivered' END,
m.attempts, COALESCE(m.forgiven, 0), m.retrying_ms, m.doubt_since, m.resend_until, m.quiet_at,
-- include: record_endpoint
, CASE WHEN c.seq IS NULL THEN m.last_error ELSE N'{cancelled}' END, ISNULL(m.relay, o.relay), COALESCE(m.result_code, 0),
/*content:NULL*/ISNULL(m.result_status, o.result_status)/*end*/,
m.created_at, m.deliver_at, m.fell_due_at, CASE WHEN m.lane = {parked} THEN m.wake_at END, m.settled_at,
CASE WHEN m.lane = {parked} THEN 1 ELSE 0 END, m.reissue_of, /*content:0*/COALESCE(DATALENGTH(m.payload), DATALENGTH(m.payload_bytes))/*end*/, m.tenant,
m.erased_at

-- name: record_filter_values
SET NOCOUNT ON;
DECLARE @abandoned TABLE (seq bigint NOT NULL PRIMARY KEY);
INSERT INTO @abandoned (seq) SELECT DISTINCT CONVERT(bigint, value) FROM OPENJSON(@p10);
DECLARE @since datetime2(6) = CONVERT(datetime2(6), NULLIF(@p8, N'')), @until datetime2(6) = CONVERT(datetime2(6), NULLIF(@p9, N''));

-- name: record_filter
-- Comparisons ignore trailing spaces, so only its length tells an argument of spaces from an empty one.
((DATALENGTH(@p1) = 0 OR m.destination = @p1)
 AND (DATALENGTH(@p2) = 0 OR CHARINDEX(CASE
     WHEN c.seq IS NOT NULL THEN 'discarded'
     WHEN m.outcome IS NOT NULL THEN 'delivered'
     WHEN m.state = 'pending' AND EXISTS (SELECT 1 FROM @abandoned a WHERE a.seq = m.seq) THEN 'retrying'
     ELSE m.state END, @p2) > 0)
 AND (DATALENGTH(@p3) = 0 OR m.ordering_key = @p3) AND (DATALENGTH(@p4) = 0 OR m.type = @p4)
 AND (DATALENGTH(@p5) = 0 OR CHARINDEX(LOWER(@p5), LOWER(m.last_error)) > 0)
 AND (DATALENGTH(@p6) = 0 OR m.last_error = @p6)
 AND (DATALENGTH(@p7) = 0 OR @p7 =
     -- include: record_endpoint
 )
 AND (@since IS NULL OR m.created_at >= @since) AND (@until IS NULL OR m.created_at < @until)
 AND (DATALENGTH(@p11) = 0 OR m.tenant = @p11))

-- name: records_unsettled
-- include: record_filter_values
SELECT TOP (@p13)
-- include: record_columns
FROM {schema}.messages m WITH (FORCESEEK (messages_lane (lane)))
-- include: with_outcome
WHERE m.lane < {settled} AND m.seq > @p12 AND
-- include: record_filter
ORDER BY m.seq
OPTION (RECOMPILE);

-- name: records_settled
-- include: record_filter_values
SELECT TOP (@p13)
-- include: record_columns
FROM {schema}.messages m WITH (FORCESEEK (messages_seq (seq)))
-- include: with_outcome
WHERE m.seq > @p12 AND m.seq <= @p14 AND m.lane + 0 = {settled} AND
-- include: record_filter
ORDER BY m.seq;

-- name: records_by_term
-- include: record_filter_values
SELECT TOP (@p13)
-- include: record_columns
FROM (SELECT DISTINCT seq FROM {schema}.search_terms WITH (FORCESEEK (search_terms_order (field, term, seq)))
      WHERE field = @field AND term = @term AND seq > @p12 AND seq <= @p14) found
JOIN {schema}.messages m WITH (FORCESEEK (messages_seq (seq))) ON m.seq = found.seq
-- include: with_outcome
WHERE m.lane + 0 = {settled} AND
-- include: record_filter
ORDER BY found.seq
OPTION (LOOP JOIN, FORCE ORDER, MAXDOP 1);

-- name: records_by_key
-- The filter compares the whole of an argument that is cut here.
DECLARE @field smallint = 1, @term nvarchar(200) = @p3;
-- include: records_by_term

-- name: records_by_tenant
DECLARE @field smallint = 2, @term nvarchar(200) = @p11;
-- include: records_by_term

-- name: records_undelivered
-- No index holds just these: a filtered one would make producers depend on SET options.
-- include: records_settled

-- name: records_named
-- include: record_filter_values
SELECT
-- include: record_columns
, m.history, /*content:NULL*/m.result/*end*/, CASE WHEN
-- include: record_filter
THEN 1 ELSE 0 END
FROM STRING_SPLIT(@p12, N' ') named
JOIN {schema}.messages m WITH (FORCESEEK (message_id_is_unique (message_id))) ON m.message_id = CONVERT(nvarchar(128), named.value) COLLATE Latin1_General_BIN2
-- include: with_outcome
WHERE m.digest IS NULL
OPTION (LOOP JOIN, FORCE ORDER);

-- name: record_contents
SELECT m.seq, m.headers, m.payload, m.payload_bytes
FROM OPENJSON(@p1) listed
JOIN {schema}.messages m WITH (FORCESEEK (messages_seq (seq))) ON m.seq = CONVERT(bigint, listed.value)
WHERE m.digest IS NULL
OPTION (LOOP JOIN, FORCE ORDER);

-- name: view_stretch
-- The next @p2 numbers from the first message after @p1, and a time that is no earlier than the last one took its place.
-- None is known for a scheduled message or a reissued copy, which may have taken it long after their times.
DECLARE @end bigint = (SELECT MIN(seq) FROM {schema}.messages WHERE seq > @p1) + @p2;
SELECT TOP (1) seq, COALESCE(settled_at, CASE WHEN fell_due_at IS NULL AND reissue_of IS NULL THEN created_at END) FROM {schema}.messages
WHERE seq > @p1 AND seq < @end
ORDER BY seq DESC;

-- name: audit_runs
SET NOCOUNT ON;
DECLARE @of_tenant TABLE (run nvarchar(36) COLLATE Latin1_General_BIN2 NOT NULL PRIMARY KEY);
IF DATALENGTH(@p10) > 0
    INSERT INTO @of_tenant (run)
    SELECT run FROM {schema}.audit WHERE CHARINDEX(@p11, selection COLLATE Latin1_General_BIN2) > 0
    UNION
    SELECT a.run FROM {schema}.audit a
    CROSS APPLY STRING_SPLIT(a.message_ids, N' ') named
    JOIN {schema}.messages m ON m.message_id = CONVERT(nvarchar(128), named.value) COLLATE Latin1_General_BIN2
    WHERE m.tenant = @p10;
SELECT opening.seq, opening.run, opening.at, opening.action, opening.destination, opening.actor, opening.reason,
       opening.selection, runs.messages, LEFT(opening.message_ids, CONVERT(int, @p9)), opening.database_login
FROM (
    SELECT TOP (@p8) MIN(seq) AS seq, SUM(messages) AS messages
    FROM {schema}.audit
    WHERE (@p1 = N'' OR run = @p1) AND (@p2 = N'' OR destination = @p2) AND (@p3 = N'' OR action = @p3)
      AND (@p4 = N'' OR LOWER(@p4) IN (LOWER(actor), LOWER(LEFT(actor, CHARINDEX(N' (', actor + N' (') - 1)), LOWER(database_login)))
      AND (DATALENGTH(@p10) = 0 OR run IN (SELECT run FROM @of_tenant))
    GROUP BY run, destination
    HAVING MIN(seq) < @p7 AND (@p5 = N'' OR MAX(at) >= CONVERT(datetime2(6), NULLIF(@p5, N'')))
       AND MAX(CASE WHEN @p6 = N'' THEN 1 ELSE CHARINDEX(N' ' + @p6 + N' ', N' ' + message_ids + N' ') END) > 0
    ORDER BY MIN(seq) DESC
) runs
JOIN {schema}.audit opening ON opening.seq = runs.seq
ORDER BY opening.seq DESC;

-- name: audit_latest
SELECT seq, run, at, action, destination, actor, reason, selection, messages, N'', database_login FROM {schema}.audit
WHERE seq IN (SELECT MAX(seq) FROM {schema}.audit WHERE destination = @p1 AND action = @p2
              GROUP BY selection COLLATE Latin1_General_BIN2)
ORDER BY seq;

-- name: audit_message_ids
SELECT message_ids FROM {schema}.audit WHERE run = @p1 ORDER BY seq;

-- name: view_locks
-- A description is "principal:[the name's first 32 characters]:(hash)". The view of transactions gives local times.
SELECT RTRIM(l.resource_description), CASE WHEN l.request_status = N'GRANT' THEN 1 ELSE 0 END, l.request_session_id,
       s.login_name, s.program_name, s.host_name, s.status,
       (SELECT DATEDIFF_BIG(millisecond, MIN(t.transaction_begin_time), GETDATE())
        FROM sys.dm_tran_session_transactions st
        JOIN sys.dm_tran_active_transactions t ON t.transaction_id = st.transaction_id
        WHERE st.session_id = l.request_session_id),
       (SELECT MAX(w.wait_duration_ms) FROM sys.dm_os_waiting_tasks w
        WHERE w.resource_address = l.lock_owner_address AND l.request_status <> N'GRANT')
FROM sys.dm_tran_locks l
LEFT JOIN sys.dm_exec_sessions s ON s.session_id = l.request_session_id
WHERE l.resource_type = N'APPLICATION' AND l.resource_database_id = DB_ID();

-- name: view_lock_key
SELECT LEFT(@p1, 32);
