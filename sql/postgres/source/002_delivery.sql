-- One row per destination: its lease, which every writer of its messages locks first.
CREATE TABLE IF NOT EXISTS {schema}.destinations (
    name           text COLLATE "C" PRIMARY KEY,
    owner          text,
    lease_until    timestamptz,
    -- Rises when the lease changes hands, with each write of the owner, and with each write of an operator.
    epoch          bigint NOT NULL DEFAULT 0,
    step           bigint NOT NULL DEFAULT 0,
    revision       bigint NOT NULL DEFAULT 0,
    paused         boolean NOT NULL DEFAULT false,
    -- JSON: the messages that the owner may have sent and has not yet recorded.
    marks          text,
    breaker_since  timestamptz,
    breaker_reason text,
    -- The settled messages that are kept, so that nobody has to count them.
    delivered      bigint NOT NULL DEFAULT 0,
    rejected       bigint NOT NULL DEFAULT 0,
    discarded      bigint NOT NULL DEFAULT 0,
    -- The delivered and rejected messages that retention has removed, so that throughput can be told from the counts.
    purged         bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);

-- The statistics of a queue are nearly always stale, and a plan made while it was empty must still suit a million rows.
-- So these routines leave the planner one choice: they rule out scans and sorts, and write "x BETWEEN y AND y" or
-- "x = ANY (ARRAY[y])" where "x = y" would let another index, or another order of joining, look as good.

-- The keys of a destination that have a parked message, or NULL if there are more than p_most. There are usually few,
-- and then listing them is cheaper than asking about each message.
CREATE OR REPLACE FUNCTION {schema}.parked_keys(p_destination text, p_most integer) RETURNS text[]
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    RETURN (
        WITH RECURSIVE walk (key, found) AS (
            SELECT '' COLLATE "C", 0
            UNION ALL
            SELECT (SELECT p.ordering_key FROM {schema}.messages p
                    WHERE p.lane = 2 AND p.destination = p_destination AND p.ordering_key > walk.key
                    ORDER BY p.ordering_key LIMIT 1), walk.found + 1
            FROM walk WHERE walk.key IS NOT NULL AND walk.found <= p_most)
        SELECT coalesce(array_agg(key) FILTER (WHERE key <> ''), '{}') FROM walk HAVING bool_or(key IS NULL));
END $$;

-- The oldest ready messages of a destination, from one snapshot. It leaves out p_run_first to p_run_last, unscanned, and
-- the lower runs of p_in_hand, each given as its first number and the one after its last.
CREATE OR REPLACE FUNCTION {schema}.read_ready(
    p_destination text, p_in_hand bigint[], p_limit integer, p_max_bytes bigint, p_from bigint, p_to bigint,
    p_run_first bigint, p_run_last bigint)
RETURNS TABLE (
    seq bigint, hold integer, message_id text, ordering_key text, type text, headers text, payload text,
    payload_bytes bytea, created_at timestamptz, state text, attempts integer, forgiven integer, retrying_ms bigint,
    doubt_since timestamptz, resend_until timestamptz, quiet_at timestamptz, endpoint text, last_error text, history text)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET enable_incremental_sort = off
SET jit = off SET plan_cache_mode = force_generic_plan SET work_mem = '16MB'
AS $$
#variable_conflict use_column
DECLARE
    parked     text[] := {schema}.parked_keys(p_destination, p_limit / 8);
    before_run bigint := least(p_to, p_run_first - 1);
    after_run  bigint := greatest(p_from, p_run_last + 1);
BEGIN
    RETURN QUERY
    SELECT seq, blocked::integer, message_id, ordering_key, type,
           CASE WHEN NOT blocked THEN headers END,
           CASE WHEN NOT blocked THEN payload END,
           CASE WHEN NOT blocked THEN payload_bytes END,
           created_at, state, attempts, coalesce(forgiven, 0), retrying_ms, doubt_since, resend_until, quiet_at,
           endpoint, last_error, CASE WHEN NOT blocked THEN history END
    FROM (
        SELECT *, sum(CASE WHEN blocked THEN 0 ELSE size END)
                      OVER (ORDER BY destination, seq ROWS UNBOUNDED PRECEDING) AS running
        FROM (
            SELECT m.*,
                   coalesce(octet_length(m.payload), octet_length(m.payload_bytes))
                       + coalesce(octet_length(m.headers), 0) + coalesce(octet_length(m.history), 0) AS size,
                   (parked IS NULL OR m.ordering_key IN (SELECT unnest(parked))) IS TRUE AND coalesce(m.seq > (
                       SELECT p.seq FROM {schema}.messages p
                       WHERE p.lane = 2 AND p.destination = p_destination
                         AND p.ordering_key BETWEEN m.ordering_key AND m.ordering_key
                       ORDER BY p.ordering_key, p.seq LIMIT 1), false) AS blocked
            FROM ((SELECT * FROM {schema}.messages
                   WHERE destination = ANY (ARRAY[p_destination]) AND seq BETWEEN p_from AND before_run
                     AND lane = 0 AND (deliver_at IS NULL OR deliver_at <= created_at)
                     AND width_bucket(seq, p_in_hand) % 2 = 0
                   ORDER BY destination, seq)
                  UNION ALL
                  (SELECT * FROM {schema}.messages
                   WHERE destination = ANY (ARRAY[p_destination]) AND seq BETWEEN after_run AND p_to
                     AND lane = 0 AND (deliver_at IS NULL OR deliver_at <= created_at)
                   ORDER BY destination, seq)) m
            ORDER BY m.destination, m.seq
            LIMIT p_limit
        ) oldest
    ) sized
    WHERE running - CASE WHEN blocked THEN 0 ELSE size END < p_max_bytes
    ORDER BY destination, seq;
END $$;

-- When the next parked or scheduled message of a destination is due.
CREATE OR REPLACE FUNCTION {schema}.next_wake(p_destination text) RETURNS timestamptz
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    RETURN least(
        (SELECT wake_at FROM {schema}.messages
         WHERE destination = p_destination AND wake_at IS NOT NULL ORDER BY wake_at LIMIT 1),
        (SELECT deliver_at FROM {schema}.messages
         WHERE destination = p_destination AND lane = 0 AND deliver_at > created_at ORDER BY deliver_at LIMIT 1));
END $$;

CREATE OR REPLACE FUNCTION {schema}.any_ready(p_destination text) RETURNS boolean
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    RETURN (SELECT seq FROM {schema}.messages
            WHERE destination BETWEEN p_destination AND p_destination
              AND lane = 0 AND (deliver_at IS NULL OR deliver_at <= created_at)
            ORDER BY destination, seq LIMIT 1) IS NOT NULL;
END $$;

-- The caller holds the lock on the destination's lease. p_schedule is always empty here.
-- The JSON gives each answer and each result's payload as a subscript of p_documents.
CREATE OR REPLACE FUNCTION {schema}.apply_changes(
    p_destination text, p_relay text, p_suspicions json, p_updates json, p_park json, p_schedule json,
    p_release json, p_release_each integer, p_results json, p_delivered bigint, p_rejected bigint, p_discarded bigint,
    p_documents text[])
RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET enable_incremental_sort = off
SET jit = off SET plan_cache_mode = force_generic_plan SET work_mem = '16MB'
AS $$
DECLARE
    v_now  timestamptz := clock_timestamp();
    parked text[];
BEGIN
    IF p_suspicions::text <> '[]' THEN
        UPDATE {schema}.messages m
        SET state = CASE WHEN m.state = 'pending' THEN 'retrying' ELSE m.state END,
            doubt_since = coalesce(m.doubt_since, s.doubt_since),
            resend_until = least(m.resend_until, s.resend_until),
            quiet_at = greatest(m.quiet_at, s.quiet_at),
            endpoint = s.endpoint,
            last_error = 'a relay stopped while it may have been sending this message'
        FROM json_to_recordset(p_suspicions)
            AS s (seqs bigint[], doubt_since timestamptz, resend_until timestamptz, quiet_at timestamptz, endpoint text)
        WHERE m.seq = ANY (s.seqs) AND m.lane <> 3;
    END IF;

    IF p_updates::text <> '[]' THEN
        UPDATE {schema}.messages m
        SET lane = u.lane, state = u.state, attempts = u.attempts, forgiven = u.forgiven, retrying_ms = u.retrying_ms,
            wake_at = u.wake_at, doubt_since = u.doubt_since, resend_until = u.resend_until, quiet_at = u.quiet_at,
            endpoint = u.endpoint, relay = coalesce(nullif(p_relay, ''), m.relay), last_error = u.last_error,
            history = u.history, result_code = u.result_code, result_status = u.result_status,
            result = p_documents[u.result], settled_at = CASE WHEN u.lane = 3 THEN v_now END
        FROM json_to_recordset(p_updates) AS u (
            seqs bigint[], lane smallint, state text, attempts integer, forgiven integer, retrying_ms bigint,
            wake_at timestamptz, doubt_since timestamptz, resend_until timestamptz, quiet_at timestamptz, endpoint text,
            last_error text, history text, result_code integer, result_status text, result integer)
        WHERE m.seq = ANY (u.seqs);
    END IF;

    IF p_park::text <> '[]' THEN
        UPDATE {schema}.messages SET lane = 2, wake_at = CASE WHEN state = 'unresolved' THEN v_now + interval '1 minute' END
        WHERE seq = ANY (ARRAY(SELECT value::bigint FROM json_array_elements_text(p_park)));
    END IF;

    parked := CASE WHEN p_release::text = '[]' THEN '{}' ELSE {schema}.parked_keys(p_destination, json_array_length(p_release) / 4) END;
    IF parked IS DISTINCT FROM '{}' THEN
        UPDATE {schema}.messages SET lane = 0
        WHERE seq = ANY (ARRAY(
            SELECT follower.seq
            FROM {schema}.messages leader, LATERAL (
                SELECT p.seq FROM {schema}.messages p
                WHERE p.lane = 2 AND p.destination = p_destination
                  AND p.ordering_key BETWEEN leader.ordering_key AND leader.ordering_key
                  AND p.wake_at IS NULL AND p.state IN ('pending', 'retrying')
                ORDER BY p.ordering_key, p.seq LIMIT p_release_each) follower
            WHERE leader.seq = ANY (ARRAY(SELECT value::bigint FROM json_array_elements_text(p_release)))
              AND (parked IS NULL OR leader.ordering_key IN (SELECT unnest(parked)))));
    END IF;

    IF p_results::text <> '[]' THEN
        INSERT INTO {schema}.messages (message_id, destination, ordering_key, type, headers, payload)
        SELECT message_id, destination, ordering_key, type, headers, p_documents[payload]
        FROM json_to_recordset(p_results)
            AS r (message_id text, destination text, ordering_key text, type text, headers text, payload integer)
        ON CONFLICT (message_id) DO NOTHING;
    END IF;

    IF p_delivered <> 0 OR p_rejected <> 0 OR p_discarded <> 0 THEN
        UPDATE {schema}.destinations
        SET delivered = delivered + p_delivered, rejected = rejected + p_rejected, discarded = discarded + p_discarded
        WHERE name = p_destination;
    END IF;
END $$;

-- Every write of a destination's owner. It locks the lease before it looks at the epoch: a test inside each UPDATE
-- would not fence one that waited on a row lock through a takeover.
CREATE OR REPLACE FUNCTION {schema}.owner_write(
    p_destination text, p_relay text, p_suspicions json, p_updates json, p_park json, p_schedule json,
    p_release json, p_release_each integer, p_results json, p_delivered bigint, p_rejected bigint, p_discarded bigint,
    p_documents text[], p_epoch bigint, p_step bigint, p_revision bigint,
    p_lease_ms bigint, p_marks text, p_breaker_since text, p_breaker_reason text, p_wake_limit integer,
    OUT verdict text, OUT revision bigint, OUT paused boolean, OUT next_wake timestamptz, OUT clock timestamptz)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET enable_incremental_sort = off
SET jit = off SET plan_cache_mode = force_generic_plan SET lock_timeout = '10s'
AS $$
DECLARE
    lease record;
BEGIN
    -- A mark must be on disk, and with it every commit before it, when the relay hears that it was written.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    SELECT d.owner, d.epoch, d.step, d.revision, d.paused INTO lease
    FROM {schema}.destinations d WHERE d.name = p_destination FOR UPDATE;
    revision := coalesce(lease.revision, 0);
    paused := coalesce(lease.paused, false);

    -- Any step but the last or the one before it means that the database has lost commits.
    IF (lease.owner = p_relay AND lease.epoch = p_epoch AND lease.step IN (p_step - 1, p_step)) IS NOT TRUE THEN
        verdict := 'fenced';
    ELSIF lease.step = p_step THEN
        verdict := 'written';
    ELSIF p_revision NOT IN (-1, lease.revision) THEN
        verdict := 'stale';
    ELSE
        verdict := 'written';
        PERFORM {schema}.apply_changes(p_destination, p_relay, p_suspicions, p_updates, p_park, p_schedule,
                                       p_release, p_release_each, p_results, p_delivered, p_rejected, p_discarded,
                                       p_documents);
        clock := clock_timestamp();
        IF {schema}.next_wake(p_destination) <= clock THEN
            UPDATE {schema}.messages SET lane = 0, wake_at = NULL
            WHERE seq = ANY (ARRAY(
                SELECT seq FROM {schema}.messages WHERE destination = p_destination AND wake_at <= clock
                ORDER BY wake_at LIMIT p_wake_limit));

            -- A scheduled message takes a new place at the end of its key.
            UPDATE {schema}.messages m
            SET seq = due.place, fell_due_at = m.deliver_at, deliver_at = NULL
            FROM (
                SELECT seq, nextval('{schema}.messages_seq') AS place
                FROM (SELECT seq FROM {schema}.messages
                      WHERE destination = p_destination AND lane = 0 AND deliver_at > created_at AND deliver_at <= clock
                      ORDER BY deliver_at, seq LIMIT p_wake_limit) in_order
            ) due
            WHERE m.seq BETWEEN due.seq AND due.seq;
        END IF;

        UPDATE {schema}.destinations
        SET step = p_step, owner = CASE WHEN p_lease_ms > 0 THEN p_relay END,
            lease_until = clock_timestamp() + p_lease_ms * interval '1 millisecond', marks = nullif(p_marks, ''),
            breaker_since = nullif(p_breaker_since, '')::timestamptz, breaker_reason = nullif(p_breaker_reason, '')
        WHERE name = p_destination;
    END IF;
    next_wake := {schema}.next_wake(p_destination);
    clock := clock_timestamp();
END $$;
