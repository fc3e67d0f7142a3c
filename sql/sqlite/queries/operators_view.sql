-- name: view_begin
BEGIN DEFERRED;

-- name: view_end
COMMIT;

-- name: view_clock
SELECT strftime('%Y-%m-%dT%H:%M:%fZ'), EXISTS (SELECT 1 FROM {schema}_unfinished_restore);

-- name: view_leases
SELECT name, owner, lease_until, paused, marks, breaker_opened, breaker_reason, delivered, rejected, discarded, expired
FROM {schema}_destinations WHERE ?1 IN ('', name);

-- name: queued_messages
SELECT * FROM {schema}_messages INDEXED BY {schema}_messages_parked WHERE lane = {parked}
UNION ALL SELECT * FROM {schema}_messages INDEXED BY {schema}_messages_ready WHERE
-- include: is_ready

-- name: unsettled_messages
(
-- include: queued_messages
UNION ALL SELECT * FROM {schema}_messages INDEXED BY {schema}_messages_scheduled WHERE
-- include: is_scheduled
)

-- name: view_backlog
SELECT destination, state, last_error, endpoint, doubt_since IS NOT NULL, seq IN (SELECT value FROM json_each(?1)),
       due_at > strftime('%Y-%m-%dT%H:%M:%fZ'), tenant_paused, count(*), strftime('%Y-%m-%dT%H:%M:%fZ', min(due_at))
FROM (
    SELECT seq, destination, state, last_error, doubt_since,
           tenant IS NOT NULL AND EXISTS (
               SELECT 1 FROM {schema}_tenants t WHERE t.destination = m.destination AND t.tenant = m.tenant AND t.paused
           ) AS tenant_paused,
           -- include: plain_endpoint
           AS endpoint,
           max(created_at, coalesce(strftime('%Y-%m-%dT%H:%M:%fZ', deliver_at), fell_due_at, '')) AS due_at
    FROM
    -- include: unsettled_messages
    m
    WHERE ?2 = '' OR tenant = ?2
)
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8;

-- name: view_blocked_keys
SELECT k.destination, k.keys, k.all_waiting, k.ordering_key, k.waiting,
       (SELECT message_id FROM {schema}_messages WHERE seq = k.head)
FROM (
    SELECT *, count(*) OVER whole AS keys, sum(waiting) OVER whole AS all_waiting,
           row_number() OVER (PARTITION BY destination ORDER BY waiting DESC, head) AS place
    FROM (
        SELECT destination, ordering_key, min(seq) FILTER (WHERE state IN ('dead', 'unresolved')) AS head,
               count(*) FILTER (WHERE state NOT IN ('dead', 'unresolved') AND (?2 = '' OR tenant = ?2)) AS waiting
        FROM (
            -- include: queued_messages
        )
        WHERE ordering_key IS NOT NULL
        GROUP BY destination, ordering_key
        HAVING max(?2 = '' OR tenant = ?2)
    )
    WHERE head IS NOT NULL AND waiting > 0
    WINDOW whole AS (PARTITION BY destination)
) k
WHERE k.place <= ?1
ORDER BY k.destination, k.place;

-- name: view_key_queue
WITH queue AS MATERIALIZED (
    SELECT seq, message_id
    FROM (
        -- include: queued_messages
    )
    WHERE destination = ?1 AND ordering_key = ?2)
SELECT count(*) FILTER (WHERE seq < ?3), count(*) FILTER (WHERE seq > ?3),
       (SELECT message_id FROM queue WHERE seq < ?3 ORDER BY seq LIMIT 1)
FROM queue;

-- name: record_columns
-- A column can hold a value of any type, so each number and time is made one, lest one row fail a whole listing.
m.seq, m.message_id, m.destination, m.ordering_key, m.type, m.state, CAST(m.attempts AS INTEGER),
CAST(coalesce(m.forgiven, 0) AS INTEGER), m.retrying_ms, strftime('%Y-%m-%dT%H:%M:%fZ', m.doubt_since),
strftime('%Y-%m-%dT%H:%M:%fZ', m.resend_until), strftime('%Y-%m-%dT%H:%M:%fZ', m.quiet_at),
-- include: plain_endpoint
, m.last_error, m.relay, CAST(coalesce(m.result_code, 0) AS INTEGER), /*content:NULL*/m.result_status/*end*/,
strftime('%Y-%m-%dT%H:%M:%fZ', m.created_at), strftime('%Y-%m-%dT%H:%M:%fZ', m.deliver_at),
strftime('%Y-%m-%dT%H:%M:%fZ', m.fell_due_at), strftime('%Y-%m-%dT%H:%M:%fZ', m.wake_at),
strftime('%Y-%m-%dT%H:%M:%fZ', m.settled_at), m.lane = {parked}, m.reissue_of,
coalesce(octet_length(m.payload), octet_length(m.payload_bytes)), m.tenant, strftime('%Y-%m-%dT%H:%M:%fZ', m.erased_at)

-- name: record_filter
((?3 = '' OR m.ordering_key = ?3) AND (?4 = '' OR m.type = ?4) AND (?1 = '' OR m.destination = ?1)
 AND (?2 = '' OR instr(?2, iif(m.state = 'pending' AND m.seq IN (SELECT value FROM json_each(?10)), 'retrying', m.state)) > 0)
 AND (?5 = '' OR instr(lower(m.last_error), lower(?5)) > 0) AND (?6 = '' OR m.last_error = ?6)
 AND (?7 = '' OR ?7 =
     -- include: plain_endpoint
 )
 AND (?8 = '' OR m.created_at >= ?8) AND (?9 = '' OR m.created_at < ?9) AND (?11 = '' OR m.tenant = ?11))

-- name: records_unsettled
SELECT
-- include: record_columns
FROM
-- include: unsettled_messages
m
WHERE m.seq > ?12 AND
-- include: record_filter
ORDER BY m.seq LIMIT ?13;

-- name: records_settled
SELECT
-- include: record_columns
FROM {schema}_messages m NOT INDEXED
WHERE m.seq > ?12 AND m.seq <= ?14 AND m.lane = {settled} AND
-- include: record_filter
ORDER BY m.seq LIMIT ?13;

-- name: records_of_entries
-- Follows the FROM clause of an index, i, and ends in a condition. The index rules out other times without a look at the message.
CROSS JOIN {schema}_messages m ON m.seq = i.seq
WHERE i.seq > ?12 AND i.seq <= ?14 AND (?8 = '' OR i.created_at >= ?8) AND (?9 = '' OR i.created_at < ?9)
  AND m.lane = {settled} AND
-- include: record_filter

-- name: records_by_key
SELECT
-- include: record_columns
FROM {schema}_settled_by_key i
-- include: records_of_entries
AND i.ordering_key = ?3 ORDER BY i.seq LIMIT ?13;

-- name: records_by_tenant
SELECT
-- include: record_columns
FROM {schema}_settled_by_tenant i
-- include: records_of_entries
AND i.tenant = ?11 ORDER BY i.seq LIMIT ?13;

-- name: records_undelivered
SELECT
-- include: record_columns
FROM {schema}_messages m INDEXED BY {schema}_messages_undelivered
WHERE m.seq > ?12 AND m.seq <= ?14 AND m.lane = {settled} AND m.state <> 'delivered' AND
-- include: record_filter
ORDER BY m.seq LIMIT ?13;

-- name: records_named
SELECT
-- include: record_columns
, m.history, /*content:NULL*/m.result/*end*/, coalesce(
-- include: record_filter
, 0)
FROM json_each('[' || replace(json_quote(?12), ' ', '","') || ']') named
CROSS JOIN {schema}_messages m ON m.message_id = named.value
WHERE m.lane <> {retired};

-- name: record_contents
SELECT seq, headers, payload, payload_bytes FROM {schema}_messages WHERE seq IN (SELECT value FROM json_each(?1));

-- name: view_stretch
-- The next ?2 numbers from the first message after ?1, and a time that is no earlier than the last one took its place.
-- None is known for a scheduled message or a reissued copy, which may have taken it long after their times.
SELECT seq, strftime('%Y-%m-%dT%H:%M:%fZ', coalesce(settled_at, CASE WHEN fell_due_at IS NULL AND reissue_of IS NULL THEN created_at END)) FROM {schema}_messages
WHERE seq > ?1 AND seq < (SELECT min(seq) FROM {schema}_messages WHERE seq > ?1) + ?2
ORDER BY seq DESC LIMIT 1;

-- name: audit_runs
SELECT opening.seq, opening.run, opening.at, opening.action, opening.destination, opening.actor, opening.reason,
       opening.selection, runs.messages, substr(opening.message_ids, 1, ?9), NULL
FROM (
    SELECT min(seq) AS seq, sum(messages) AS messages
    FROM {schema}_audit
    WHERE ?1 IN ('', run) AND ?2 IN ('', destination) AND ?3 IN ('', action)
      AND lower(?4) IN ('', lower(actor), lower(substr(actor, 1, instr(actor || ' (', ' (') - 1)))
      AND (?10 = '' OR run IN (
          SELECT a.run FROM {schema}_audit a
          WHERE instr(a.selection, ?11) > 0 OR EXISTS (
              SELECT 1 FROM json_each('[' || replace(json_quote(a.message_ids), ' ', '","') || ']') named
              CROSS JOIN {schema}_messages m ON m.message_id = named.value WHERE m.tenant = ?10)))
    GROUP BY run, destination
    HAVING min(seq) < ?7 AND max(at) >= ?5
       AND max(CASE WHEN ?6 = '' THEN 1 ELSE instr(' ' || message_ids || ' ', ' ' || ?6 || ' ') END) > 0
    ORDER BY 1 DESC LIMIT ?8
) runs
JOIN {schema}_audit opening ON opening.seq = runs.seq
ORDER BY opening.seq DESC;

-- name: audit_latest
SELECT seq, run, at, action, destination, actor, reason, selection, messages, '', NULL FROM {schema}_audit
WHERE seq IN (SELECT max(seq) FROM {schema}_audit WHERE destination = ?1 AND action = ?2 GROUP BY selection)
ORDER BY seq;

-- name: audit_message_ids
SELECT message_ids FROM {schema}_audit WHERE run = ?1 ORDER BY seq;
