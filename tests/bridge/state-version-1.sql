-- A state file as the first release wrote it. Every later release must open it: do not edit.
PRAGMA application_id = 1684499554;
PRAGMA user_version = 1;
CREATE TABLE position (since TEXT, cursor TEXT);
INSERT INTO position VALUES (
    '2026-03-01T08:00:00+00:00',
    '{"head":7,"time":"2026-03-01T08:01:00Z","recent":{"7":"5b9d5ae1-32973a88-03c08f1d-84c99271-0cbdaa13 1772352060"}}'
);
CREATE TABLE searches (series TEXT PRIMARY KEY, since REAL NOT NULL);
INSERT INTO searches VALUES ('61b813c8-57d7151e-b9fa8b6d-c80c6434-5d111668', 1772352000.0);
CREATE TABLE queue (
    instance TEXT PRIMARY KEY,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL,
    tried REAL,
    cause TEXT
);
INSERT INTO queue VALUES
    ('5b9d5ae1-32973a88-03c08f1d-84c99271-0cbdaa13', 0, 0.0, NULL, NULL),
    ('0a1f3c55-7d20e9b4-c3a61f08-92be47d1-6e5f0a3c', 2, 1772352064.5, 1772352062.5, 'Busy.'),
    ('2c492759-59e260fc-bef117cd-77f70b00-5df44c7c', 1, NULL, 1772352030.25, 'Truncated.');
CREATE INDEX queue_by_due ON queue (due);
