-- Lists are JSON text and times are Unix seconds. SQLite stores NaN as NULL.

CREATE TABLE limits (
    name TEXT PRIMARY KEY,
    value INTEGER NOT NULL
);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    submitted_at REAL NOT NULL,
    gpus INTEGER NOT NULL,      -- 0 for a CPU slot
    candidates TEXT NOT NULL,   -- the UUIDs of the cards that it may take
    waiting_for TEXT,
    cards TEXT,                 -- those that it took
    started_at REAL,
    pid INTEGER,                -- of the worker
    ended_at REAL,
    exit_code INTEGER
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    folder TEXT,                -- inside the workspace
    kind TEXT NOT NULL,         -- train or import; or eval or probe, which are errands for another run
    parent_id INTEGER REFERENCES runs (id) ON DELETE CASCADE,   -- that run
    errand TEXT,                -- what is to be done for it
    study TEXT,
    arm TEXT,
    spec TEXT NOT NULL,         -- the preset or file that it was launched from
    epochs INTEGER NOT NULL,
    state TEXT NOT NULL,        -- queued and running hold only while the job's lock is held
    cause TEXT,
    stop_requested INTEGER NOT NULL DEFAULT 0,
    job_id INTEGER REFERENCES jobs (id),
    created_at REAL NOT NULL,
    ended_at REAL,
    epoch INTEGER,              -- from here to seconds_left: progress
    phase TEXT,
    done INTEGER,
    total INTEGER,
    tokens_per_second REAL,
    seconds_left REAL,
    data_fingerprint TEXT NOT NULL,
    model_revision TEXT,
    other_revisions TEXT,       -- of a separate teacher, a local writer or the user's grader
    device TEXT,
    dtype TEXT,
    sampler TEXT,
    versions TEXT,
    settings TEXT NOT NULL      -- resolved: every key has its value
);
CREATE INDEX runs_by_job ON runs (job_id);
CREATE INDEX runs_by_parent ON runs (parent_id);
CREATE INDEX runs_by_study ON runs (study);
CREATE INDEX runs_by_state ON runs (state);

CREATE TABLE problems (
    id INTEGER PRIMARY KEY,
    fingerprint TEXT NOT NULL UNIQUE,
    key TEXT NOT NULL,          -- of question, context and answer: pairs problems across runs
    answer TEXT NOT NULL,
    family TEXT NOT NULL,
    question TEXT NOT NULL,
    context TEXT NOT NULL,
    solution TEXT NOT NULL,
    hint TEXT NOT NULL
);
CREATE INDEX problems_by_key ON problems (key);

-- A problem's place in one run.
CREATE TABLE items (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    split TEXT NOT NULL,
    name TEXT NOT NULL,
    problem_id INTEGER NOT NULL REFERENCES problems (id),
    UNIQUE (run_id, split, name)
);
CREATE INDEX items_by_problem ON items (problem_id);

-- Belongs to no run. `key` is a hash of all that made the sequence, and the first one stored wins.
CREATE TABLE generations (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    model_revision TEXT NOT NULL,
    dtype TEXT NOT NULL,
    sampler TEXT NOT NULL,
    adapter TEXT NOT NULL,      -- a hash of its weights, or 'base'
    seed INTEGER NOT NULL,
    sampling TEXT NOT NULL,
    finish TEXT NOT NULL,       -- stop, length (the budget ran out) or context
    text TEXT NOT NULL,
    token_ids TEXT NOT NULL,
    prompt_ids TEXT NOT NULL
);

-- Which runs have asked for a generation. It is deleted with the last of them.
CREATE TABLE generation_uses (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    generation_id INTEGER NOT NULL REFERENCES generations (id),
    PRIMARY KEY (generation_id, run_id)
) WITHOUT ROWID;

CREATE TABLE attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    item_id INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    checkpoint INTEGER NOT NULL,    -- whose weights answered: epoch 3 trains on attempts by checkpoint 2
    replicate INTEGER NOT NULL,     -- of a training item, only replicate 0 is diagnosed and trained on
    generation_id INTEGER NOT NULL REFERENCES generations (id),
    correct INTEGER NOT NULL,
    finish TEXT NOT NULL,
    tokens INTEGER,                 -- an imported answer may not say
    extracted TEXT,
    answer_depth REAL,              -- where that first appears, as a share of the text
    hedges INTEGER NOT NULL,        -- how many of the run's drift.hedges the text has
    answer_start INTEGER NOT NULL,  -- this and steps are offsets into the generation's text
    steps TEXT NOT NULL,
    UNIQUE (item_id, checkpoint, replicate)
);
CREATE INDEX attempts_by_generation ON attempts (generation_id);
CREATE INDEX attempts_outcomes ON attempts (item_id, checkpoint, replicate, correct, finish, tokens);

CREATE TABLE diagnoses (
    attempt_id INTEGER PRIMARY KEY REFERENCES attempts (id) ON DELETE CASCADE,
    reasoning_id INTEGER REFERENCES generations (id),
    generation_id INTEGER REFERENCES generations (id),  -- NULL where nothing needed locating
    step INTEGER,                   -- k, counted from 1
    error_type TEXT,
    dropped TEXT,                   -- why it gets no gradient
    gives_answer INTEGER NOT NULL,
    hint TEXT NOT NULL,
    reply TEXT NOT NULL
);
CREATE INDEX diagnoses_by_reasoning ON diagnoses (reasoning_id);
CREATE INDEX diagnoses_by_generation ON diagnoses (generation_id);

CREATE TABLE windows (
    attempt_id INTEGER PRIMARY KEY REFERENCES attempts (id) ON DELETE CASCADE,
    generation_id INTEGER NOT NULL REFERENCES generations (id),
    step INTEGER NOT NULL,          -- the optimiser step that trained on it
    student_adapter TEXT NOT NULL,  -- as it was before that step
    cut_tokens INTEGER NOT NULL,
    cut_offset INTEGER NOT NULL,    -- into the attempt's text
    prefix_age INTEGER NOT NULL,    -- updates since the prefix was sampled
    window_age INTEGER,             -- NULL if the teacher sampled it
    tokens INTEGER NOT NULL,
    hint TEXT NOT NULL,             -- the one that the teacher got
    pieces TEXT NOT NULL,           -- from here to teacher_top: one entry per token
    kl TEXT NOT NULL,
    chosen TEXT NOT NULL,           -- whether it was trained on
    student_top TEXT NOT NULL,
    teacher_top TEXT NOT NULL,
    teacher_text TEXT NOT NULL,     -- all that the teacher saw before the window
    teacher_ids TEXT NOT NULL,
    student_ids TEXT NOT NULL
);
CREATE INDEX windows_by_generation ON windows (generation_id);

-- A window is on-policy if the weights that were trained on it sampled it, from the student's own context.
CREATE VIEW window_policies AS
SELECT attempt_id, run_id, checkpoint + 1 AS epoch,
       (made.model_revision, made.adapter, json(made.prompt_ids))
       = (runs.model_revision, student_adapter, json(student_ids)) AS on_policy
FROM windows JOIN generations AS made ON made.id = windows.generation_id
JOIN attempts ON attempts.id = attempt_id JOIN items ON items.id = item_id JOIN runs ON runs.id = run_id;

CREATE TABLE steps (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    step INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    kl REAL,
    grad_norm REAL,
    entropy REAL,
    window_tokens REAL NOT NULL,    -- mean
    prefix_age REAL NOT NULL,       -- mean
    seconds REAL NOT NULL,
    tokens INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    PRIMARY KEY (run_id, step)
) WITHOUT ROWID;

CREATE TABLE checkpoints (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    epoch INTEGER NOT NULL,
    step INTEGER NOT NULL,
    adapter TEXT NOT NULL,
    kl REAL,
    fixed_kl REAL,                  -- on the same first-epoch windows at every checkpoint
    accuracy REAL,                  -- this and the rest are NULL until it has been evaluated
    completion_rate REAL,
    mean_tokens REAL,
    dev_accuracy REAL,
    untrained_accuracy REAL,        -- on the families that were left out of training
    PRIMARY KEY (run_id, epoch)
) WITHOUT ROWID;

-- vLLM against the trainer on a probe, for each adapter that it loaded. In nats a token.
CREATE TABLE sampler_checks (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    adapter TEXT NOT NULL,
    gap REAL NOT NULL,
    effect REAL NOT NULL,           -- of the adapter, in the trainer
    PRIMARY KEY (run_id, adapter)
) WITHOUT ROWID;

CREATE TABLE alerts (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    epoch INTEGER NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (run_id, epoch, kind)
) WITHOUT ROWID;

CREATE TABLE marks (
    item_id INTEGER PRIMARY KEY REFERENCES items (id) ON DELETE CASCADE,
    marked INTEGER NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT ''
);

-- A user's verdict on a diagnosis's k. It names the trace, so it outlives an epoch that is redone.
CREATE TABLE step_verdicts (
    item_id INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    generation_id INTEGER NOT NULL,
    step INTEGER NOT NULL,          -- 0 where none was located
    is_right INTEGER NOT NULL,
    PRIMARY KEY (item_id, generation_id, step)
) WITHOUT ROWID;

CREATE TABLE probes (
    errand_id INTEGER PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    item_id INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    lead_in TEXT NOT NULL,          -- the end of the text before the point
    continuations TEXT NOT NULL,
    probabilities TEXT NOT NULL     -- for each checkpoint, one for each continuation
);
CREATE INDEX probes_by_item ON probes (item_id);
