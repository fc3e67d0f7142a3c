openapi: 3.0.3
info:
  title: Relay admin API
  version: "1"
  description: >-
    What the command line shows and does, over HTTP. Unknown parameters and fields are refused. Answers may gain fields.
    An action's body is one JSON object, if only `{}`, of up to 8 MiB, and must arrive within 30 seconds. An action never asks,
    and stops if its client disconnects. A view, a pause or a resume may take 30 seconds, a question to a batch's target 10 seconds,
    and another action, or a resume's waking of its messages, 30 minutes. A few of each run at once, and further ones wait their turn
    within the same time.
servers:
  - url: /api/v1
security:
  - token: []

paths:
  /openapi.yaml:
    get:
      operationId: describe
      summary: This description
      responses:
        "200": {description: OpenAPI, content: {application/yaml: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Failure"}
  /status:
    get:
      operationId: status
      summary: The state of every destination, as `relay status --json` gives it
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /tenants:
    get:
      operationId: listTenants
      summary: The tenants that are failing, have stuck messages or are paused, the worst first
      parameters:
        - {$ref: "#/components/parameters/destination"}
        - {$ref: "#/components/parameters/tenant"}
        - {$ref: "#/components/parameters/limit"}
        - {name: skip, in: query, description: The `next` of the page before, schema: {type: integer}}
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/TenantPage"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /messages:
    get:
      operationId: listMessages
      summary: A page of messages, the oldest first
      parameters:
        - {$ref: "#/components/parameters/destination"}
        - {name: state, in: query, schema: {type: array, items: {$ref: "#/components/schemas/StateWord"}}}
        - {name: key, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/tenant"}
        - {name: type, in: query, schema: {type: string}}
        - {name: error, in: query, description: Any part of the last error, schema: {type: string}}
        - {name: cause, in: query, description: The whole of the last error, schema: {type: string}}
        - {name: endpoint, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/since"}
        - {name: until, in: query, description: Written like since, schema: {type: string}}
        - {$ref: "#/components/parameters/limit"}
        - {name: after, in: query, description: The `next` of the page before, schema: {type: string}}
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /messages/{id}:
    get:
      operationId: showMessage
      summary: One message, with its content and every attempt
      parameters:
        - {name: id, in: path, required: true, description: "Escaped. If it has only dots, write each as %2E.", schema: {type: string}}
      responses:
        "200": {description: The message, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /locks:
    get:
      operationId: listLocks
      summary: Who holds and awaits application locks. SQLite answers 501.
      parameters:
        - {name: resource, in: query, schema: {type: array, items: {type: string}}}
        - {name: tenant, in: query, schema: {type: string}}
      responses:
        "200": {description: The locks, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Lock"}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /audit:
    get:
      operationId: listAudit
      summary: Who did what and why, the newest first
      parameters:
        - {$ref: "#/components/parameters/destination"}
        - {$ref: "#/components/parameters/tenant"}
        - {name: run, in: query, schema: {type: string}}
        - {name: action, in: query, schema: {type: string}}
        - {name: actor, in: query, schema: {type: string}}
        - {name: message_id, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/limit"}
        - {name: before, in: query, description: The `next` of the page before, schema: {type: integer}}
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /audit/{run}/ids:
    get:
      operationId: listAuditedIDs
      summary: The id of every message that a run changed
      parameters:
        - {name: run, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The ids, content: {application/json: {schema: {$ref: "#/components/schemas/Texts"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /replay:
    post:
      operationId: replay
      summary: Send again under the same id. A message in doubt whose window has closed is always left out.
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Failure"}
  /discard:
    post:
      operationId: discard
      summary: Give messages up. Later messages of their keys overtake them.
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Failure"}
  /resolve:
    post:
      operationId: resolve
      summary: Record what a person found out
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ResolveRequest"}}}}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Failure"}
  /reissue:
    post:
      operationId: reissue
      summary: Replace messages by copies under new ids. The effect may repeat.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReissueRequest"}}}}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Failure"}
  /erase:
    post:
      operationId: erase
      summary: Remove the content of settled messages, and of their results, copies and originals. Unsettled ones are left out, and named.
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Failure"}
  /destinations/{name}/pause:
    post:
      operationId: pause
      summary: Stop a destination, or one of its tenants, on every relay
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody: {$ref: "#/components/requestBodies/Switch"}
      responses:
        "200": {$ref: "#/components/responses/PauseReport"}
        default: {$ref: "#/components/responses/Failure"}
  /destinations/{name}/resume:
    post:
      operationId: resume
      summary: End the pause, close the breakers and make the retrying messages due, of a destination or of one of its tenants
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody: {$ref: "#/components/requestBodies/Switch"}
      responses:
        "200": {$ref: "#/components/responses/PauseReport"}
        default: {$ref: "#/components/responses/Failure"}
  /restored:
    post:
      operationId: restored
      summary: After a restore of the source, pause everything and put every unsettled message in doubt
      requestBody: {$ref: "#/components/requestBodies/Author"}
      responses:
        "200": {description: What was done, content: {application/json: {schema: {$ref: "#/components/schemas/RestoreReport"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /transfers:
    get:
      operationId: listBatches
      summary: The newest batches, as the source knows them
      parameters:
        - {name: transfer, in: query, schema: {type: string}}
        - {name: unsettled, in: query, schema: {type: boolean}}
        - {name: skip, in: query, description: How many of the newest to pass over, schema: {type: integer, minimum: 1, maximum: 100000}}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The batches, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/BatchRecord"}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /transfers/{name}:
    get:
      operationId: batchStatus
      summary: Ask the target about a batch. If it cannot be asked, the state is `unresolved`.
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {name: batch, in: query, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/BatchStatus"}
        default: {$ref: "#/components/responses/Failure"}
  /transfers/{name}/run:
    post:
      operationId: runBatch
      summary: Run or resume a batch. 200 means that it is committed.
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RunRequest"}}}}
      responses:
        "200": {$ref: "#/components/responses/BatchStatus"}
        default: {$ref: "#/components/responses/Failure"}
  /transfers/{name}/abandon:
    post:
      operationId: abandonBatch
      summary: Give a batch up for good. A dry run gives its present status.
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AbandonRequest"}}}}
      responses:
        "200": {$ref: "#/components/responses/BatchStatus"}
        default: {$ref: "#/components/responses/Failure"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "A user's token, or `admin.token`. A viewer's allows only GET, and shows no payloads or answers."}

  parameters:
    name: {name: name, in: path, required: true, schema: {type: string}}
    destination: {name: destination, in: query, schema: {type: string}}
    tenant: {name: tenant, in: query, schema: {$ref: "#/components/schemas/Tenant"}}
    since: {name: since, in: query, description: "An ISO 8601 date or time, or an age such as 90m or 3d", schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 100}}

  requestBodies:
    Author: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Author"}}}}
    Switch: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Switch"}}}}
    Selection: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}

  responses:
    Report:
      description: What was done, or would be. `complete` is false if any message was refused, or a reissued copy was not stopped in time.
      content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
    PauseReport: {description: The destination's state, content: {application/json: {schema: {$ref: "#/components/schemas/PauseReport"}}}}
    BatchStatus: {description: The target's answer, content: {application/json: {schema: {$ref: "#/components/schemas/BatchStatus"}}}}
    Failure:
      description: >-
        400 wrong in itself, 401 no valid token, 403 from a viewer or another site, 404 unknown or no token is set, 408 sent too slowly,
        409 refused in the present state (a restore is unfinished, a ticket to pause or resume is out of date, or a batch's state or rows
        forbid it), 413 too large, 501 not on this engine, 503 a database failed, 504 out of time.
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}

  schemas:
    Time: {type: string, format: date-time}
    Count: {type: integer, format: int64, minimum: 0}
    Texts: {type: array, items: {type: string}}
    State: {type: string, enum: [pending, retrying, delivered, rejected, dead, unresolved, discarded]}
    StateWord: {type: string, enum: [pending, retrying, delivered, rejected, dead, unresolved, discarded, stuck, unsettled, settled]}
    Resolution: {type: string, enum: [delivered, rejected, not-applied]}
    CountsByState: {type: object, additionalProperties: {$ref: "#/components/schemas/Count"}}
    Tenant: {type: string, minLength: 1, maxLength: 128, description: One tenant. Leave it out to mean all.}
    Actor: {type: string, default: api, description: "Who acts, for the audit log. With a user's token, it follows that user's name."}
    Author:
      type: object
      additionalProperties: false
      properties:
        actor: {$ref: "#/components/schemas/Actor"}
        reason: {type: string}
        dry_run: {type: boolean}
    Ticket:
      description: >-
        Stands for a preview. A dry run gives it, and a request that carries it acts only on what that dry run found, unchanged
        since, and once. Such a request is safe to repeat, on any relay. Only with one does `not-applied` take back the answer to a
        message that was stuck. A ticket does not expire, and holds 150,000 messages with ids as short as UUIDs, or 40,000 with any.
        A dry run that finds more gives none, so set a `limit`.
      type: string
      minLength: 1
    Switch:
      type: object
      additionalProperties: false
      properties:
        tenant: {$ref: "#/components/schemas/Tenant"}
        ticket: {$ref: "#/components/schemas/Ticket"}
        actor: {$ref: "#/components/schemas/Actor"}
        reason: {type: string}
        dry_run: {type: boolean}
    Filter:
      type: object
      additionalProperties: false
      properties:
        destination: {type: string}
        states: {type: array, items: {$ref: "#/components/schemas/StateWord"}}
        key: {type: string}
        tenant: {$ref: "#/components/schemas/Tenant"}
        type: {type: string}
        error: {type: string, description: "Any part of the last error"}
        cause: {type: string, description: "The whole of the last error"}
        endpoint: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
    TenantFilter:
      description: Takes only those of the ids that are this tenant's
      type: object
      additionalProperties: false
      properties:
        tenant: {$ref: "#/components/schemas/Tenant"}
    Selection:
      description: Needs a ticket, or else ids or a filter that is not empty. With both of those, it takes the ids that match.
      type: object
      additionalProperties: false
      properties:
        ids: {$ref: "#/components/schemas/Texts"}
        filter: {$ref: "#/components/schemas/Filter"}
        limit: {type: integer, minimum: 1, description: "The most messages to change, the oldest first"}
        ticket: {$ref: "#/components/schemas/Ticket"}
        actor: {$ref: "#/components/schemas/Actor"}
        reason: {type: string}
        dry_run: {type: boolean}
    ResolveRequest:
      type: object
      additionalProperties: false
      description: Needs ids or a ticket
      required: [as]
      properties:
        ids: {type: array, minItems: 1, items: {type: string}}
        filter: {$ref: "#/components/schemas/TenantFilter"}
        ticket: {$ref: "#/components/schemas/Ticket"}
        as: {$ref: "#/components/schemas/Resolution"}
        result: {type: string}
        results: {type: object, additionalProperties: {type: string}, description: "Each message's own result, by its id"}
        result_status: {type: string}
        actor: {$ref: "#/components/schemas/Actor"}
        reason: {type: string}
        dry_run: {type: boolean}
    ReissueRequest:
      type: object
      additionalProperties: false
      description: Needs ids or a ticket. A ticket confirms only the payload, headers and destination of its preview, which must be given again.
      properties:
        payload: {type: string, description: The new payload of one message's copy}
        payload_bytes: {type: string, format: byte}
        headers: {type: object, additionalProperties: {type: string, nullable: true}, description: "Headers to set, or with null to remove"}
        to: {type: string, description: "Another destination, where each copy joins the end of its key"}
        ids: {type: array, minItems: 1, items: {type: string}}
        filter: {$ref: "#/components/schemas/TenantFilter"}
        ticket: {$ref: "#/components/schemas/Ticket"}
        actor: {$ref: "#/components/schemas/Actor"}
        reason: {type: string}
        dry_run: {type: boolean}
    RunRequest:
      type: object
      additionalProperties: false
      required: [batch]
      properties:
        batch: {type: string}
        params: {type: object, additionalProperties: {type: string}}
        actor: {$ref: "#/components/schemas/Actor"}
        reason: {type: string}
    AbandonRequest:
      type: object
      additionalProperties: false
      required: [batch]
      properties:
        batch: {type: string}
        actor: {$ref: "#/components/schemas/Actor"}
        reason: {type: string}
        dry_run: {type: boolean}
    Failure:
      type: object
      required: [error]
      properties:
        error: {type: string}
        report: {description: "How far an action came, if it began", anyOf: [{$ref: "#/components/schemas/Report"}, {$ref: "#/components/schemas/RestoreReport"}, {$ref: "#/components/schemas/PauseReport"}, {$ref: "#/components/schemas/BatchStatus"}]}
    Status:
      type: object
      required: [now, restoring, copy, refused_reloads, destinations, schedules, open_batches, troubles]
      properties:
        now: {$ref: "#/components/schemas/Time"}
        restoring: {type: boolean}
        copy: {type: boolean, description: 'The outbox is in another database than it was, and nothing is sent.'}
        refused_reloads: {type: array, items: {$ref: "#/components/schemas/RefusedReload"}}
        tenant: {type: string, description: Set if the figures are those of one tenant}
        settled_cut: {type: boolean, description: 'The tenant has more than 50,000 settled messages, and only the oldest were counted.'}
        destinations: {type: array, items: {$ref: "#/components/schemas/Destination"}}
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
        open_batches:
          description: Up to 20 batches that are not known to be committed or abandoned, those in trouble first and then the newest
          type: array
          items:
            type: object
            required: [transfer, batch, started_at]
            properties: {transfer: {type: string}, batch: {type: string}, started_at: {$ref: "#/components/schemas/Time"}, last_error: {type: string}}
        troubles:
          description: All that needs a person, and makes `relay status --check` fail
          type: array
          items: {type: object, required: [subject, problem], properties: {subject: {type: string}, problem: {type: string}}}
    Schedule:
      description: How the schedule of a transfer stands
      type: object
      required: [transfer, destination, schedule, state, last_success, overdue_seconds]
      properties:
        transfer: {type: string}
        destination: {type: string, description: Where its messages go}
        schedule: {type: string, description: The cron expression and its zone; empty if only another relay has it}
        state: {type: string, enum: [on time, running, overdue, not taken up]}
        detail: {type: string}
        last_success:
          type: object
          nullable: true
          required: [batch, extracted_at, committed_at, rows]
          properties:
            batch: {type: string}
            extracted_at: {$ref: "#/components/schemas/Time"}
            committed_at: {$ref: "#/components/schemas/Time"}
            rows: {type: integer}
        batch: {type: string, description: The one that it started last}
        next_at: {$ref: "#/components/schemas/Time"}
        owed_since: {$ref: "#/components/schemas/Time"}
        overdue_seconds: {type: number, description: 'The age of owed_since, the first time that no committed batch has followed'}
    RefusedReload:
      description: A running relay that keeps an earlier configuration than the one in its file
      type: object
      required: [relay, since, reason]
      properties:
        relay: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        reason: {type: string}
    Destination:
      type: object
      required: [name, configured, unserved, paused, forked, owner, other_configuration, breaker, counts, purged, in_doubt, in_flight, scheduled, oldest_age_seconds, blocked_keys, blocked_messages, longest_blocked, causes, other_failures, delayed, tenants, tenants_in_trouble, tenants_paused, tenants_failing, tenants_stuck]
      properties:
        name: {type: string}
        configured: {type: boolean}
        unserved: {type: boolean}
        forked: {type: boolean, description: 'The source may have lost commits, and the messages are put in doubt unless an owner vouches.'}
        paused: {type: boolean}
        pause: {$ref: "#/components/schemas/AuditEntry"}
        owner: {type: string}
        lease_until: {$ref: "#/components/schemas/Time"}
        other_configuration: {type: boolean, description: The owner has other settings for it than the relay that answers}
        different_settings: {type: array, items: {type: string}}
        breaker: {$ref: "#/components/schemas/Breaker"}
        failing:
          description: The largest group of messages that are being retried for one cause, while the breaker is closed
          type: object
          required: [since, reason, messages]
          properties:
            since: {$ref: "#/components/schemas/Time"}
            reason: {type: string}
            messages: {$ref: "#/components/schemas/Count"}
        wait_until: {$ref: "#/components/schemas/Time"}
        tenants: {type: array, description: The worst ten of the tenants in trouble, items: {$ref: "#/components/schemas/TenantStatus"}}
        tenants_in_trouble: {$ref: "#/components/schemas/Count"}
        tenants_paused: {$ref: "#/components/schemas/Count"}
        tenants_failing: {$ref: "#/components/schemas/Count"}
        tenants_stuck: {$ref: "#/components/schemas/Count"}
        delayed: {type: integer, description: The retrying messages whose next try is set for a later time}
        counts: {$ref: "#/components/schemas/CountsByState"}
        purged: {type: integer, description: The delivered and rejected messages that retention has removed from the counts}
        in_doubt: {$ref: "#/components/schemas/Count"}
        in_flight: {$ref: "#/components/schemas/Count"}
        scheduled: {$ref: "#/components/schemas/Count"}
        oldest_at: {$ref: "#/components/schemas/Time"}
        oldest_age_seconds: {type: number}
        blocked_keys: {$ref: "#/components/schemas/Count"}
        blocked_messages: {$ref: "#/components/schemas/Count"}
        longest_blocked: {type: array, items: {$ref: "#/components/schemas/BlockedKey"}}
        causes: {type: array, items: {$ref: "#/components/schemas/Cause"}}
        other_failures: {$ref: "#/components/schemas/Count"}
    TenantStatus:
      type: object
      required: [destination, name, paused, breaker, waiting, delayed, stuck]
      properties:
        destination: {type: string}
        name: {type: string}
        paused: {type: boolean}
        pause: {$ref: "#/components/schemas/AuditEntry"}
        breaker: {$ref: "#/components/schemas/Breaker"}
        wait_until: {$ref: "#/components/schemas/Time"}
        waiting: {type: integer, description: The messages that are due and not stuck}
        delayed: {$ref: "#/components/schemas/Count"}
        stuck: {$ref: "#/components/schemas/Count"}
    TenantPage:
      type: object
      required: [tenants, total]
      properties:
        tenants: {type: array, items: {$ref: "#/components/schemas/TenantStatus"}}
        total: {$ref: "#/components/schemas/Count"}
        next: {type: integer}
    Breaker:
      description: Null while the breaker is closed
      nullable: true
      type: object
      required: [since, reason]
      properties:
        since: {$ref: "#/components/schemas/Time"}
        reason: {type: string}
    BlockedKey:
      type: object
      required: [key, head, waiting]
      properties:
        key: {type: string}
        head: {type: string}
        waiting: {$ref: "#/components/schemas/Count"}
    Cause:
      type: object
      required: [state, error, count, in_doubt, oldest_at, endpoints]
      properties:
        state: {$ref: "#/components/schemas/State"}
        error: {type: string}
        count: {$ref: "#/components/schemas/Count"}
        in_doubt: {$ref: "#/components/schemas/Count"}
        oldest_at: {$ref: "#/components/schemas/Time"}
        endpoints: {$ref: "#/components/schemas/Texts"}
    Message:
      type: object
      required: [message_id, destination, ordering_key, type, tenant, state, attempts, last_error, endpoint, in_doubt, window_closed, being_sent, created_at]
      properties:
        message_id: {type: string}
        destination: {type: string}
        ordering_key: {type: string}
        type: {type: string}
        tenant: {type: string}
        state: {$ref: "#/components/schemas/State"}
        attempts: {$ref: "#/components/schemas/Count"}
        last_error: {type: string}
        endpoint: {type: string}
        in_doubt: {type: boolean, description: "It may have taken effect"}
        window_closed: {type: boolean, description: "It is in doubt, and cannot safely be sent again"}
        doubt_since: {$ref: "#/components/schemas/Time"}
        resend_until: {$ref: "#/components/schemas/Time"}
        quiet_at: {$ref: "#/components/schemas/Time"}
        being_sent: {type: boolean}
        result_code: {type: integer}
        result_status: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
        deliver_at: {$ref: "#/components/schemas/Time"}
        next_at: {$ref: "#/components/schemas/Time"}
        settled_at: {$ref: "#/components/schemas/Time"}
        reissue_of: {type: string}
        erased_at: {$ref: "#/components/schemas/Time"}
    Page:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        next: {type: string, description: "Absent at the end. A page may be empty and still have it."}
        searched_to: {$ref: "#/components/schemas/Time"}
    Detail:
      allOf: [{$ref: "#/components/schemas/Message"}]
      type: object
      required: [timeline, original_message_id, ahead, following, actions]
      properties:
        actions: {type: array, items: {type: string}, description: Those that its state allows}
        content_hidden: {type: boolean, description: "The headers, payload and result are left out, as for a viewer."}
        headers: {type: string}
        payload: {type: string}
        payload_bytes: {type: string, format: byte}
        result: {type: string}
        timeline: {type: array, items: {$ref: "#/components/schemas/Event"}}
        waiting: {type: string}
        hold:
          description: Set if a resume would end the wait. Without a tenant, that of the whole destination.
          type: object
          properties:
            tenant: {type: string}
        behind: {$ref: "#/components/schemas/Message"}
        ahead: {$ref: "#/components/schemas/Count"}
        following: {$ref: "#/components/schemas/Count"}
        reissued_as: {$ref: "#/components/schemas/Message"}
        replaced_by: {type: string}
        original_message_id: {type: string}
        latest: {$ref: "#/components/schemas/Message"}
        results: {type: array, items: {$ref: "#/components/schemas/Message"}}
    Event:
      type: object
      required: [at, kind, by, verdict, state]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        kind: {type: string, enum: [attempt, lookup, operator, application]}
        by: {type: string}
        endpoint: {type: string}
        verdict: {type: string}
        code: {type: integer}
        reason: {type: string}
        state: {$ref: "#/components/schemas/State"}
        next_at: {$ref: "#/components/schemas/Time"}
        omitted: {$ref: "#/components/schemas/Count"}
    Lock:
      type: object
      required: [lock, holders, waiters]
      properties:
        lock: {type: string}
        resource: {type: string}
        holders: {type: array, items: {$ref: "#/components/schemas/LockSession"}}
        waiters: {type: array, items: {$ref: "#/components/schemas/LockSession"}}
    LockSession:
      type: object
      required: [session, login, program, host, status, transaction_age_seconds, waited_seconds]
      properties:
        session: {type: integer}
        login: {type: string}
        program: {type: string}
        host: {type: string}
        status: {type: string}
        transaction_age_seconds: {type: number}
        waited_seconds: {type: number}
    AuditPage:
      type: object
      required: [entries]
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        next: {type: integer}
    AuditEntry:
      type: object
      required: [seq, at, run, action, actor, reason, destination, messages, sample]
      properties:
        seq: {type: integer}
        at: {$ref: "#/components/schemas/Time"}
        run: {type: string}
        action: {type: string}
        actor: {type: string}
        login: {type: string, description: The database login of a command line}
        reason: {type: string}
        selection: {type: string}
        tenant: {type: string, description: The tenant that the command named}
        destination: {type: string}
        messages: {$ref: "#/components/schemas/Count"}
        sample: {$ref: "#/components/schemas/Texts"}
    Report:
      type: object
      required: [action, dry_run, changed, from, in_doubt, sample, passed_over, complete, warnings]
      properties:
        action: {type: string, enum: [replay, discard, resolve, reissue, erase]}
        as: {$ref: "#/components/schemas/Resolution"}
        dry_run: {type: boolean}
        run: {type: string}
        ticket: {$ref: "#/components/schemas/Ticket"}
        changed: {$ref: "#/components/schemas/Count"}
        from: {$ref: "#/components/schemas/CountsByState"}
        in_doubt: {$ref: "#/components/schemas/Count"}
        sample: {type: array, items: {$ref: "#/components/schemas/Message"}}
        copies: {type: object, additionalProperties: {type: string}}
        changes: {$ref: "#/components/schemas/Texts"}
        copy_fates: {type: array, items: {$ref: "#/components/schemas/CopyFate"}}
        passed_over: {type: array, items: {$ref: "#/components/schemas/PassedOver"}}
        beyond_limit: {$ref: "#/components/schemas/Count"}
        not_reached: {$ref: "#/components/schemas/Count"}
        unconfirmed: {$ref: "#/components/schemas/Count"}
        complete: {type: boolean}
        warnings: {$ref: "#/components/schemas/Texts"}
    CopyFate:
      description: A reissued copy of a message that is resolved as delivered or rejected. Any fate but `stopped` makes `complete` false.
      type: object
      required: [message_id, original, fate]
      properties:
        message_id: {type: string}
        original: {type: string}
        fate: {type: string, enum: [stopped, in_doubt, delivered, not_stopped]}
    PassedOver:
      type: object
      required: [why, count, explanation, sample]
      properties:
        why: {type: string, enum: [already_done, not_found, no_match, wrong_state, being_sent, window_closed, not_quiet, stale_finding, answered_since, changed, reissued, copy_being_sent, being_cancelled, unsettled, erased, other_result]}
        state: {$ref: "#/components/schemas/State"}
        count: {$ref: "#/components/schemas/Count"}
        explanation: {type: string}
        sample: {$ref: "#/components/schemas/Texts"}
        quiet_at: {$ref: "#/components/schemas/Time"}
    PauseReport:
      type: object
      required: [destination, dry_run, paused, changed, in_flight, owner, breakers_closed, woken, warnings]
      properties:
        tenant: {type: string}
        earlier_pause: {$ref: "#/components/schemas/AuditEntry"}
        reason_added: {type: boolean, description: 'It was paused already, and this reason is recorded too.'}
        unknown_tenant: {type: boolean, description: 'No message names the tenant, so its pause holds nothing yet.'}
        breakers_closed: {$ref: "#/components/schemas/Count"}
        woken: {type: integer, description: The retrying messages that a resume has made due}
        destination_paused: {type: boolean, description: The tenant's destination stays paused}
        destination_failing: {type: boolean, description: The breaker of the tenant's destination stays open}
        tenants_paused: {type: integer, description: The destination's tenants that stay paused}
        warnings: {$ref: "#/components/schemas/Texts"}
        destination: {type: string}
        dry_run: {type: boolean}
        paused: {type: boolean}
        changed: {type: boolean}
        in_flight: {$ref: "#/components/schemas/Count"}
        owner: {type: string}
        ticket: {$ref: "#/components/schemas/Ticket"}
    RestoreReport:
      type: object
      required: [dry_run, paused, in_doubt, complete]
      properties:
        dry_run: {type: boolean}
        run: {type: string}
        paused: {$ref: "#/components/schemas/Texts"}
        in_doubt: {$ref: "#/components/schemas/Count"}
        complete: {type: boolean}
    BatchRecord:
      type: object
      required: [transfer, batch, phase, rows, created_at, updated_at]
      properties:
        transfer: {type: string}
        batch: {type: string}
        phase: {type: string, enum: [extracting, extracted, committed, abandoned]}
        rows: {$ref: "#/components/schemas/Count"}
        last_error: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
    BatchStatus:
      type: object
      required: [transfer, batch, state, detail, rows, chunks, staged_chunks]
      properties:
        transfer: {type: string}
        batch: {type: string}
        state: {type: string, enum: [incomplete, committed, unresolved, abandoned]}
        detail: {type: string}
        unknown: {type: boolean, description: No database that answered knows this id.}
        last_error: {type: string}
        applied: {type: boolean}
        rows: {$ref: "#/components/schemas/Count"}
        chunks: {$ref: "#/components/schemas/Count"}
        staged_chunks: {$ref: "#/components/schemas/Count"}
        params: {type: object, additionalProperties: {type: string}}
        digest: {type: string}
        settled_at: {$ref: "#/components/schemas/Time"}
        tables:
          description: Given for several tables, a cursor or deletes
          type: array
          items:
            type: object
            required: [table, rows, deletes]
            properties:
              table: {type: string}
              rows: {$ref: "#/components/schemas/Count"}
              deletes: {$ref: "#/components/schemas/Count"}
              position: {type: string}
        empty_as_null:
          description: By column, how many empty values Oracle stores as NULL. -1 says that there are some, not counted.
          type: object
          additionalProperties: {type: integer, format: int64, minimum: -1}
