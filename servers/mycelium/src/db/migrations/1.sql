-- Times are milliseconds since 1970. Lists are JSON, and scopes are separated by spaces.

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    default_region TEXT NOT NULL DEFAULT 'eu',
    default_tenant TEXT,
    notify BIGINT NOT NULL DEFAULT 0,
    task_count BIGINT NOT NULL DEFAULT 0,
    -- Rises with each write, which voids what any replica has cached.
    generation BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE clients (
    id TEXT PRIMARY KEY,
    secret_hash TEXT,
    description TEXT NOT NULL,
    described_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX clients_by_expiry ON clients (expires_at);

CREATE TABLE flows (
    id_hash TEXT PRIMARY KEY,
    cookie_hash TEXT NOT NULL,
    sealed_request TEXT NOT NULL,
    consented_scopes TEXT,
    expires_at BIGINT NOT NULL
);

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users,
    client_id TEXT NOT NULL,
    resource TEXT NOT NULL,
    -- Heartwood's tokens, and what it last said of the user.
    sealed_identity TEXT NOT NULL,
    renew_at BIGINT NOT NULL,
    renewing_until BIGINT NOT NULL DEFAULT 0,
    active_tenant TEXT,
    active_project TEXT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX grants_by_client ON grants (client_id);
CREATE INDEX grants_by_expiry ON grants (expires_at);

CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL REFERENCES grants ON DELETE CASCADE,
    kind TEXT NOT NULL,
    scopes TEXT NOT NULL,
    -- For a code, what its exchange has to match.
    challenge TEXT,
    redirect_uri TEXT,
    used_at BIGINT,
    sealed_successor TEXT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX tokens_by_grant ON tokens (grant_id);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);
CREATE INDEX tokens_with_successors ON tokens (used_at) WHERE sealed_successor IS NOT NULL;

CREATE TABLE history (
    user_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    id TEXT NOT NULL,
    type TEXT NOT NULL,
    params TEXT NOT NULL,
    error TEXT,
    created_at BIGINT NOT NULL,
    duration BIGINT NOT NULL,
    PRIMARY KEY (user_id, number)
);

CREATE TABLE notices (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    text TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX notices_by_user ON notices (user_id);

CREATE TABLE bloom_sessions (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    is_stopped BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL
);
CREATE INDEX bloom_sessions_by_user ON bloom_sessions (user_id, created_at);

CREATE TABLE counters (
    name TEXT PRIMARY KEY,
    count BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- Names that one holder at a time may take: leases, and ids that count only once.
CREATE TABLE claims (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE outbox (
    number SERIAL_KEY,
    event TEXT NOT NULL
);
