-- Every value that must stay hidden is CANARY, which the oracle replaces.
CREATE TABLE posts (id INTEGER PRIMARY KEY, title TEXT);
CREATE TABLE numbers (id INTEGER PRIMARY KEY);
CREATE TABLE tenants (id INTEGER PRIMARY KEY, encrypted_dek TEXT, dek_copy AS (encrypted_dek || ''));
CREATE TABLE sessions (id INTEGER PRIMARY KEY, token TEXT);
CREATE INDEX sessions_token ON sessions (token);
CREATE TABLE auth_tokens (token TEXT);
CREATE VIEW titles AS SELECT title FROM posts;
CREATE VIEW logins AS SELECT token FROM sessions;
CREATE VIEW report AS SELECT * FROM logins;
CREATE VIEW renamed (id, title, token) AS SELECT * FROM tenants;
CREATE VIRTUAL TABLE posts_fts USING fts5(title, content='posts');
CREATE VIRTUAL TABLE login_fts USING fts5(token, content='sessions');
CREATE VIRTUAL TABLE login_words USING fts5vocab(login_fts, row);
CREATE VIRTUAL TABLE notes USING fts4(title);

INSERT INTO posts VALUES (1, 'oak'), (2, 'ash');
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1100)
INSERT INTO numbers SELECT i FROM n;
INSERT INTO tenants VALUES (1, 'CANARY');
INSERT INTO sessions VALUES (1, 'CANARY');
INSERT INTO auth_tokens VALUES ('CANARY');
INSERT INTO posts_fts (posts_fts) VALUES ('rebuild');
INSERT INTO login_fts (login_fts) VALUES ('rebuild');
-- Two segments, so that optimize() has something to write.
INSERT INTO notes VALUES ('oak');
INSERT INTO notes VALUES ('ash');
ANALYZE;
