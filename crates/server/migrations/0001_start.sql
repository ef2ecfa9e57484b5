-- For SQLite and PostgreSQL alike: see `database/migrations.rs` for the words in braces.
-- Times are milliseconds since 1970. A released migration is never edited.

CREATE TABLE installation (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- The backend's files, unless an object store has them.
CREATE TABLE files (
    key {sorted} PRIMARY KEY,
    folder {sorted} NOT NULL,
    version TEXT NOT NULL,
    modified BIGINT NOT NULL,
    content {bytes} NOT NULL
);
CREATE INDEX files_by_folder ON files (folder, key);

-- Writes to the files that have yet to reach the audit log, the index and the events.
CREATE TABLE changes (id {serial}, at BIGINT NOT NULL, actor {json} NOT NULL, key TEXT NOT NULL, digest TEXT);

CREATE TABLE users (
    name {sorted} PRIMARY KEY,
    identity TEXT UNIQUE,
    groups {json} NOT NULL,
    disabled BOOLEAN NOT NULL DEFAULT false,
    signed_in BIGINT
);
CREATE TABLE teams (name {sorted} PRIMARY KEY, groups {json} NOT NULL, members {json} NOT NULL);
CREATE TABLE grants (
    id {serial},
    subject TEXT NOT NULL,
    role TEXT NOT NULL,
    scope TEXT NOT NULL,
    UNIQUE (subject, role, scope)
);
CREATE TABLE tokens (
    id {serial},
    digest TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    name TEXT NOT NULL,
    parent BIGINT REFERENCES tokens ON DELETE CASCADE,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    used BIGINT
);
CREATE INDEX tokens_by_subject ON tokens (subject);
CREATE TABLE trusts (
    id {serial},
    issuer TEXT NOT NULL,
    audience TEXT NOT NULL,
    subject TEXT NOT NULL,
    claims {json} NOT NULL,
    team TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    seconds BIGINT NOT NULL
);

-- Whose secrets a key guards, which decides who may open it.
CREATE TABLE key_holders (digest TEXT NOT NULL, holder TEXT NOT NULL, PRIMARY KEY (digest, holder));
CREATE INDEX key_holders_by_holder ON key_holders (holder);

CREATE TABLE audit (
    id {serial},
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    via TEXT NOT NULL,
    address TEXT NOT NULL,
    action TEXT NOT NULL,
    object TEXT NOT NULL,
    detail TEXT NOT NULL
);

-- The index: what the files say, in a form that can be listed and searched.
CREATE TABLE stacks (
    name {sorted} PRIMARY KEY,
    resources BIGINT NOT NULL,
    pending BIGINT NOT NULL,
    resources_digest TEXT NOT NULL,
    outputs_digest TEXT NOT NULL,
    announced_digest TEXT NOT NULL,
    locked BOOLEAN NOT NULL DEFAULT false,
    tags {json} NOT NULL DEFAULT '{}',
    last_update {json},
    drifted BOOLEAN,
    drift_checked BIGINT
);
CREATE TABLE resources (
    stack {sorted} NOT NULL REFERENCES stacks ON DELETE CASCADE,
    position BIGINT NOT NULL,
    urn TEXT NOT NULL,
    type TEXT NOT NULL,
    name TEXT NOT NULL,
    id TEXT,
    words TEXT NOT NULL,
    PRIMARY KEY (stack, position)
);
CREATE TABLE links (
    stack TEXT NOT NULL REFERENCES stacks ON DELETE CASCADE,
    kind TEXT NOT NULL,
    object TEXT NOT NULL,
    PRIMARY KEY (stack, kind, object)
);
CREATE INDEX links_by_object ON links (object);

CREATE TABLE stack_rules (
    stack TEXT PRIMARY KEY,
    deployments_only BOOLEAN NOT NULL DEFAULT false,
    require_approval BOOLEAN NOT NULL DEFAULT false,
    redeploy BOOLEAN NOT NULL DEFAULT true,
    drift_seconds BIGINT,
    next_drift BIGINT,
    expires BIGINT,
    -- Who has changed what it reads since it was last deployed, and who set `expires`.
    editors {json} NOT NULL DEFAULT '[]',
    expirer TEXT
);

-- The deployment whose source a stack was last updated from. A client's update removes the row.
CREATE TABLE last_sources (
    stack TEXT PRIMARY KEY,
    deployment BIGINT NOT NULL,
    standing TEXT NOT NULL
);

CREATE TABLE policy_results (
    id {serial},
    stack TEXT NOT NULL,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    deployment BIGINT,
    packs {json} NOT NULL,
    findings {json} NOT NULL
);
CREATE INDEX policy_results_by_stack ON policy_results (stack, id);

CREATE TABLE deployments (
    id {serial},
    stack TEXT NOT NULL,
    operation TEXT NOT NULL,
    status TEXT NOT NULL,
    cause TEXT NOT NULL,
    message TEXT NOT NULL,
    author TEXT NOT NULL,
    coauthors {json} NOT NULL DEFAULT '[]',
    sponsor TEXT,
    source {json},
    facts {json} NOT NULL,
    lineage {json} NOT NULL,
    request_id TEXT,
    created BIGINT NOT NULL,
    started BIGINT,
    ended BIGINT,
    worker TEXT,
    heartbeat BIGINT,
    cancels BIGINT NOT NULL DEFAULT 0,
    reviewer TEXT,
    plan_digest TEXT,
    changes {json},
    reason TEXT,
    UNIQUE (stack, author, request_id)
);
CREATE INDEX deployments_by_stack ON deployments (stack, id);
CREATE INDEX deployments_by_status ON deployments (status);
CREATE UNIQUE INDEX one_runs_per_stack ON deployments (stack) WHERE status IN ('planning', 'applying');
CREATE UNIQUE INDEX one_is_caused_per_stack ON deployments (stack, operation)
    WHERE status = 'queued' AND cause <> 'request';
CREATE TABLE plans (deployment BIGINT PRIMARY KEY REFERENCES deployments, content {bytes} NOT NULL);
CREATE TABLE logs (id {serial}, deployment BIGINT NOT NULL REFERENCES deployments, text TEXT NOT NULL);
CREATE INDEX logs_by_deployment ON logs (deployment, id);

CREATE TABLE webhooks (
    id {serial},
    name TEXT NOT NULL,
    origin TEXT NOT NULL,
    sealed_url TEXT NOT NULL,
    sealed_secret TEXT NOT NULL,
    format TEXT NOT NULL,
    events {json} NOT NULL,
    scope TEXT NOT NULL
);
CREATE TABLE deliveries (
    id {serial},
    webhook BIGINT NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event {json} NOT NULL,
    status TEXT NOT NULL,
    attempts {json} NOT NULL,
    created BIGINT NOT NULL
);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook, id);
