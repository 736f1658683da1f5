-- The latest refusal of each tool for each user, apart from the history of what ran.
CREATE TABLE refusals (
    user_id TEXT NOT NULL,
    type TEXT NOT NULL,
    -- That of the entry in `history` which it follows.
    number BIGINT NOT NULL,
    id TEXT NOT NULL,
    params TEXT NOT NULL,
    error TEXT,
    created_at BIGINT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (user_id, type)
);

-- Counts of the calls that have no event of their own in `outbox`.
CREATE TABLE sums (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL,
    code TEXT NOT NULL,
    count BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    -- Once it has been offered to Rings, a sum does not change.
    is_closed BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX open_sums ON sums (user_id, tool, outcome, code) WHERE is_closed = 0;
