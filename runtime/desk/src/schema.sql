CREATE TABLE agents (name TEXT PRIMARY KEY, tenant TEXT NOT NULL);
CREATE TABLE tickets (
    id INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    title TEXT NOT NULL,
    resolution TEXT
);
CREATE INDEX tickets_by_tenant ON tickets (tenant, id);

-- Sample data. `local` is whoever started the process.
INSERT INTO agents VALUES ('local', 'oak'), ('oak-agent', 'oak'), ('elm-agent', 'elm');
WITH RECURSIVE numbers (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM numbers WHERE id < 10003)
INSERT INTO tickets (id, tenant, title)
SELECT id, iif(id <= 10000, 'oak', 'elm'), 'Printer ' || id || ' is jammed' FROM numbers;
