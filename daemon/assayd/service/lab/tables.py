"""The lab's tables in the journal."""

TABLES = """
-- A sample that the lab measured, at the `position` of its nearest result. `id` and `sampled_at` are the
-- lab's. `trained` is the calibration that the publishing one was, or was learned from. `published` is JSON.
CREATE TABLE lab_samples (
    position INTEGER PRIMARY KEY, stream TEXT NOT NULL, sequence INTEGER NOT NULL,
    measured_at INTEGER NOT NULL, id TEXT, sampled_at INTEGER, grade TEXT NOT NULL, calibration TEXT,
    trained TEXT, spectra INTEGER NOT NULL, published TEXT NOT NULL, key TEXT NOT NULL);
CREATE INDEX lab_samples_by_time ON lab_samples (stream, measured_at);
CREATE INDEX lab_samples_by_name ON lab_samples (stream, id, sampled_at);

-- A sample's mean spectrum and its nearest one, under their hash. Learned calibrations rest on these.
CREATE TABLE lab_spectra (
    key TEXT PRIMARY KEY, axis_unit TEXT, kind TEXT, axis BLOB NOT NULL, mean BLOB NOT NULL, nearest BLOB);

-- Every value ever handed in. A correction ends the `current` one; a withdrawal has no value.
CREATE TABLE lab_values (
    number INTEGER PRIMARY KEY, position INTEGER NOT NULL, target TEXT NOT NULL, value REAL,
    current INTEGER NOT NULL, held INTEGER NOT NULL, at INTEGER NOT NULL, source TEXT NOT NULL,
    who TEXT NOT NULL);
CREATE UNIQUE INDEX lab_values_current ON lab_values (position, target) WHERE current;

-- The files that have been handed in.
CREATE TABLE lab_files (digest BLOB PRIMARY KEY) WITHOUT ROWID;
"""
