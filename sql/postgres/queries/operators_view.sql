-- name: view_begin
-- The statistics of a queue are nearly always stale, so the planner is kept from scanning the settled messages.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_memoize = off;
SET LOCAL jit = off;
SET LOCAL plan_cache_mode = force_custom_plan;
SET LOCAL work_mem = '32MB';
SET LOCAL idle_in_transaction_session_timeout = '1min';

-- name: view_end
COMMIT;

-- name: view_clock
SELECT clock_timestamp(), EXISTS (SELECT FROM {schema}.unfinished_restore);

-- name: view_leases
SELECT name, owner, lease_until, paused, marks, breaker_since, breaker_reason, delivered, rejected, discarded, purged
FROM {schema}.destinations WHERE $1 IN ('', name);

-- name: unsettled_messages
(SELECT q.seq, q.destination, q.ordering_key, q.tenant, q.lane, coalesce(q.state, 'pending') AS state,
        coalesce(q.attempts, 0) AS attempts, q.forgiven, q.retrying_ms, q.doubt_since, q.resend_until, q.quiet_at, q.endpoint,
        q.relay, q.last_error, q.history, q.result_code, /*content:*/q.result_status,/*end*/
        CASE WHEN q.lane <> {scheduled} THEN q.wake_at END AS wake_at, NULL::timestamptz AS settled_at, m.*
 -- In order, so that a page looks up only its own messages.
 FROM (SELECT /*content:seq, lane, destination, ordering_key, tenant, wake_at, state, attempts, forgiven, retrying_ms, doubt_since, resend_until, quiet_at, endpoint, relay, last_error, history, result_code*/*/*end*/
       FROM {schema}.queue ORDER BY seq) q, LATERAL (
     SELECT xmin AS written_by, message_id, type, /*content:*/payload, payload_bytes,/*end*/ created_at, deliver_at, fell_due_at, reissue_of, erased_at
     FROM {schema}.messages WHERE seq = q.seq LIMIT 1) m)

-- name: plain_endpoint
-- The endpoint of the message m, without the scope that follows it while the message is in doubt.
split_part(m.endpoint, ' scope:', 1)

-- name: view_backlog
SELECT destination, state, last_error,
       -- include: plain_endpoint
       , doubt_since IS NOT NULL, abandoned, due_at > clock, tenant_paused, count(*), min(due_at)
FROM (
    SELECT *, seq IN (SELECT value::bigint FROM json_array_elements_text($1::json)) AS abandoned,
           tenant IS NOT NULL AND (destination, tenant) IN (SELECT destination, tenant FROM {schema}.tenants WHERE paused) AS tenant_paused,
           greatest(created_at, deliver_at, fell_due_at) AS due_at, (SELECT clock_timestamp()) AS clock
    FROM
    -- include: unsettled_messages
    m
    WHERE $2 = '' OR tenant = $2
) m
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8;

-- name: view_blocked_keys
SELECT k.destination, k.keys, k.all_waiting, {schema}.legible(k.ordering_key), k.waiting,
       (SELECT message_id FROM {schema}.messages WHERE seq = k.head)
FROM (
    SELECT *, count(*) OVER whole AS keys, (sum(waiting) OVER whole)::bigint AS all_waiting,
           row_number() OVER (PARTITION BY destination ORDER BY waiting DESC, head) AS place
    FROM (
        SELECT destination, ordering_key, min(seq) FILTER (WHERE state IN ('dead', 'unresolved')) AS head,
               count(*) FILTER (WHERE state NOT IN ('dead', 'unresolved') AND ($2 = '' OR tenant = $2)) AS waiting
        FROM
        -- include: unsettled_messages
        m
        WHERE ordering_key IS NOT NULL AND lane <> {scheduled}
          AND EXISTS (SELECT FROM {schema}.queue WHERE lane = {parked})
        GROUP BY destination, ordering_key
        HAVING bool_or($2 = '' OR tenant = $2)
    ) by_key
    WHERE head IS NOT NULL AND waiting > 0
    WINDOW whole AS (PARTITION BY destination)
) k
WHERE k.place <= $1
ORDER BY k.destination, k.place;

-- name: view_key_queue
WITH of_key AS MATERIALIZED (
    SELECT seq, message_id
    FROM
    -- include: unsettled_messages
    m
    -- A key that is not legible reached the caller escaped, so $2 may differ from the stored key.
    WHERE destination = $1 AND ordering_key = coalesce((SELECT ordering_key FROM {schema}.messages WHERE seq = $3), $2)
      AND lane <> {scheduled})
SELECT count(*) FILTER (WHERE seq < $3), count(*) FILTER (WHERE seq > $3),
       (SELECT message_id FROM of_key WHERE seq < $3 ORDER BY seq LIMIT 1)
FROM of_key;

-- name: record_columns
m.seq, m.message_id, m.destination, {schema}.legible(m.ordering_key), {schema}.legible(m.type),
m.state, m.attempts, coalesce(m.forgiven, 0), m.retrying_ms,
m.doubt_since, m.resend_until, m.quiet_at,
-- include: plain_endpoint
, m.last_error, m.relay, coalesce(m.result_code, 0), /*content:NULL*/m.result_status/*end*/,
m.created_at, m.deliver_at, m.fell_due_at, m.wake_at, m.settled_at, m.lane = {parked}, m.reissue_of,
/*content:0*/coalesce(octet_length(m.payload), octet_length(m.payload_bytes))/*end*/, {schema}.legible(m.tenant), m.erased_at

-- name: record_filter
-- IS TRUE leaves the choice of an index to the query.
($1 IN ('', m.destination)
 AND ($2 = '' OR strpos($2, CASE
     WHEN m.state = 'pending' AND m.seq IN (SELECT value::bigint FROM json_array_elements_text($10::json)) THEN 'retrying'
     ELSE m.state END) > 0)
 AND ($3 = '' OR (m.ordering_key = $3) IS TRUE) AND ($11 = '' OR (m.tenant = $11) IS TRUE)
 AND ($4 = '' OR m.type = $4)
 AND ($5 = '' OR strpos(lower(m.last_error), lower($5)) > 0) AND ($6 = '' OR m.last_error = $6)
 AND ($7 = '' OR $7 =
     -- include: plain_endpoint
 )
 AND ($8 = '' OR m.created_at >= (SELECT nullif($8, '')::timestamptz))
 AND ($9 = '' OR m.created_at < (SELECT nullif($9, '')::timestamptz)))

-- name: records_unsettled
SELECT
-- include: record_columns
FROM
-- include: unsettled_messages
m
WHERE m.seq > $12 AND
-- include: record_filter
ORDER BY m.seq LIMIT $13;

-- name: records_settled
-- include: settled_records
ORDER BY m.seq LIMIT $13;

-- name: settled_records
SELECT
-- include: record_columns
FROM {schema}.message_records m
WHERE m.seq > $12 AND m.seq <= $14 AND m.lane = {settled} AND
-- include: record_filter

-- name: records_by_key
-- With "=", the primary key would give the same order, and look as good for a key that is common.
-- include: settled_records
AND m.ordering_key = ANY (ARRAY[$3])
ORDER BY m.ordering_key, m.seq LIMIT $13;

-- name: records_by_tenant
-- include: settled_records
AND m.tenant = ANY (ARRAY[$11])
ORDER BY m.tenant, m.seq LIMIT $13;

-- name: records_undelivered
-- Only delivered messages share an outcome.
SELECT
-- include: record_columns
FROM {schema}.outcomes o, LATERAL (
    SELECT /*content:seq, created_at, destination, message_id, ordering_key, type, tenant, deliver_at, fell_due_at, reissue_of, erased_at,
        lane, state, wake_at, settled_at,
        attempts, forgiven, retrying_ms, doubt_since, resend_until, quiet_at, endpoint, relay, last_error, history, result_code*/*/*end*/
    FROM {schema}.message_records WHERE seq = o.seq LIMIT 1) m
WHERE o.seq > $12 AND o.seq <= $14 AND o.state <> 'delivered' AND
-- include: record_filter
ORDER BY o.seq LIMIT $13;

-- name: records_named
SELECT
-- include: record_columns
, m.history, /*content:NULL*/m.result/*end*/, coalesce(
-- include: record_filter
, false)
FROM {schema}.message_records m
WHERE m.message_id = ANY (string_to_array($12, ' '));

-- name: record_contents
SELECT seq, {schema}.legible(headers), {schema}.legible(payload), payload_bytes FROM {schema}.messages
WHERE seq = ANY (ARRAY(SELECT value::bigint FROM json_array_elements_text($1::json)));

-- name: view_stretch
-- The next $2 numbers from the first message after $1, and a time that is no earlier than the last one took its place.
-- None is known for a scheduled message or a reissued copy, which may have taken it long after their times.
SELECT seq, coalesce(settled_at, CASE WHEN fell_due_at IS NULL AND reissue_of IS NULL THEN created_at END) FROM {schema}.messages
WHERE seq > $1 AND seq < (SELECT min(seq) + $2::bigint FROM {schema}.messages WHERE seq > $1)
ORDER BY seq DESC LIMIT 1;

-- name: audit_runs
SELECT first.seq, first.run, first.at, first.action, first.destination, first.actor, first.reason, first.selection,
       runs.messages, left(first.message_ids, $9), first.database_login
FROM (
    SELECT min(seq) AS seq, sum(messages) AS messages
    FROM {schema}.audit
    WHERE $1 IN ('', run) AND $2 IN ('', destination) AND $3 IN ('', action)
      AND lower($4) IN ('', lower(actor), lower(split_part(actor, ' (', 1)), lower(database_login))
      AND ($10 = '' OR run IN (
          SELECT a.run FROM {schema}.audit a
          WHERE strpos(a.selection, $11) > 0 OR EXISTS (
              SELECT FROM {schema}.messages m WHERE m.message_id = ANY (string_to_array(a.message_ids, ' ')) AND (m.tenant = $10) IS TRUE)))
    GROUP BY run, destination
    HAVING min(seq) < $7 AND ($5 = '' OR max(at) >= nullif($5, '')::timestamptz)
       AND bool_or($6 = '' OR strpos(' ' || message_ids || ' ', ' ' || $6 || ' ') > 0)
    ORDER BY 1 DESC LIMIT $8
) runs
JOIN {schema}.audit first ON first.seq = runs.seq
ORDER BY first.seq DESC;

-- name: audit_latest
SELECT seq, run, at, action, destination, actor, reason, selection, messages, '', database_login FROM {schema}.audit
WHERE seq IN (SELECT max(seq) FROM {schema}.audit WHERE destination = $1 AND action = $2 GROUP BY selection)
ORDER BY seq;

-- name: audit_message_ids
SELECT message_ids FROM {schema}.audit WHERE run = $1 ORDER BY seq;

-- name: view_locks
-- A 64-bit key is shown in two halves. Without pg_read_all_stats, other users' transactions have no age.
SELECT CASE WHEN l.objsubid = 1 THEN (l.classid::bigint << 32 | l.objid::bigint)::text ELSE l.classid || ',' || l.objid END,
       l.granted, coalesce(l.pid, 0), a.usename::text, a.application_name, host(a.client_addr), a.state,
       (extract(epoch FROM clock_timestamp() - a.xact_start) * 1000)::bigint,
       (extract(epoch FROM clock_timestamp() - l.waitstart) * 1000)::bigint
FROM pg_locks l
LEFT JOIN pg_stat_activity a ON a.pid = l.pid
WHERE l.locktype = 'advisory' AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- name: view_lock_key
SELECT {schema}.lock_key($1)::text;
