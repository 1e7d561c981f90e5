-- Times are milliseconds since 1970.

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL COLLATE NOCASE,
    team TEXT NOT NULL COLLATE NOCASE,
    role TEXT NOT NULL CHECK (role IN ('student', 'platform', 'staff')),
    created INTEGER NOT NULL,
    revoked INTEGER
);
CREATE INDEX tokens_by_name ON tokens (name);

-- A browser that has signed in with a token.
CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    token INTEGER NOT NULL REFERENCES tokens,
    expires INTEGER NOT NULL
);
CREATE INDEX sessions_by_token ON sessions (token);

CREATE TABLE teams (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    -- Rises each time that a job starts, so the team with the lowest has waited longest for a turn.
    last_turn INTEGER NOT NULL DEFAULT 0,
    -- The name that the team has chosen for the leaderboard.
    alias TEXT UNIQUE COLLATE NOCASE
);

CREATE TABLE jobs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    team TEXT NOT NULL COLLATE NOCASE REFERENCES teams,
    -- The name on the token that sent it.
    sender TEXT NOT NULL COLLATE NOCASE,
    assignment TEXT NOT NULL,
    -- A JSON list of part ids.
    parts TEXT NOT NULL,
    seed TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('queued', 'running', 'done', 'failed')),
    -- When it, or the first of the jobs that it replaced, began to wait.
    waiting_since INTEGER NOT NULL,
    created INTEGER NOT NULL,
    started INTEGER,
    finished INTEGER,
    crashes INTEGER NOT NULL DEFAULT 0,
    replaced_by TEXT,
    -- Whether a platform or staff sent it in the team's name.
    is_on_behalf INTEGER NOT NULL DEFAULT 0,
    -- What went wrong on our side, for staff.
    fault TEXT,
    -- Whether that spoilt all that the job ran, so that it does not count against the quota.
    is_free INTEGER NOT NULL DEFAULT 0,
    -- These three are the points that the team may see.
    score REAL,
    max_score REAL,
    undecided REAL
);
CREATE INDEX jobs_by_team ON jobs (team, assignment, number);
CREATE INDEX jobs_by_state ON jobs (state, team);
CREATE INDEX jobs_with_faults ON jobs (number) WHERE fault IS NOT NULL;

-- A job's files, as JSON, until it is over.
CREATE TABLE sources (
    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    submission TEXT NOT NULL
);

-- The text of report.json. `for_team` is there only if the rubric hides something.
CREATE TABLE reports (
    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    whole TEXT NOT NULL,
    for_team TEXT
);

-- The speeds that the team may see. One `is_judged` if it was held against its threshold.
CREATE TABLE speeds (
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    -- These two repeat the job's, so that a team's best speed is one step into an index.
    team TEXT NOT NULL COLLATE NOCASE,
    assignment TEXT NOT NULL,
    part TEXT NOT NULL,
    check_id TEXT NOT NULL,
    median REAL NOT NULL,
    is_judged INTEGER NOT NULL,
    PRIMARY KEY (job, part, check_id)
);
CREATE INDEX judged_speeds ON speeds (assignment, part, check_id, team, median) WHERE is_judged;

-- Every failed check, hidden or not.
CREATE TABLE failures (
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    part TEXT NOT NULL,
    check_id TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (job, part, check_id)
);

-- The job that last graded each part for each team.
CREATE TABLE latest_jobs (
    assignment TEXT NOT NULL,
    part TEXT NOT NULL,
    team TEXT NOT NULL COLLATE NOCASE,
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    PRIMARY KEY (assignment, part, team)
);
CREATE INDEX latest_jobs_by_job ON latest_jobs (job);
CREATE TRIGGER note_latest_job AFTER UPDATE OF state ON jobs WHEN new.state = 'done' BEGIN
    INSERT OR REPLACE INTO latest_jobs SELECT new.assignment, value, new.team, new.number FROM json_each(new.parts);
END;

-- Each part's evidence, for as long as the team sends that part unchanged.
CREATE TABLE results (
    team TEXT NOT NULL COLLATE NOCASE,
    key TEXT NOT NULL,
    used INTEGER NOT NULL,
    outcome BLOB NOT NULL,
    UNIQUE (team, key)
);

-- The waiting jobs, in the order in which they will start. A team has one job running at a time.
CREATE VIEW queue AS
SELECT number, is_blocked, row_number() OVER (ORDER BY is_blocked, last_turn, waiting_since, number) AS position
FROM (
    SELECT number, last_turn, waiting_since,
        EXISTS (SELECT 1 FROM jobs AS other WHERE other.state = 'running' AND other.team = jobs.team) AS is_blocked
    FROM jobs JOIN teams ON teams.name = jobs.team
    WHERE state = 'queued'
);
