-- A database as schema version 1 wrote it. Every later release must open it, so never edit this file.
PRAGMA application_id = 1634169970;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY, -- in the order of their source
    source INTEGER NOT NULL REFERENCES sources,
    test INTEGER NOT NULL REFERENCES tests,
    label_set INTEGER NOT NULL REFERENCES label_sets,
    outcome TEXT NOT NULL,
    parent INTEGER NOT NULL,
    seconds REAL NOT NULL,
    quarantined INTEGER NOT NULL,
    cause TEXT,
    signature INTEGER REFERENCES signatures,
    excerpt BLOB -- UTF-8, raw deflate with the signature's first excerpt as the dictionary
);
INSERT INTO "attempts" VALUES(1,1,1,1,'failed',0,2.0,0,'environment',1,X'4BC32D0500');
INSERT INTO "attempts" VALUES(2,1,1,1,'failed',0,3.0,0,'environment',1,X'4B43964A42910200');
INSERT INTO "attempts" VALUES(3,1,1,1,'passed',0,0.0,0,NULL,NULL,NULL);
INSERT INTO "attempts" VALUES(4,2,2,2,'failed',0,0.0,0,NULL,2,X'0300');
INSERT INTO "attempts" VALUES(5,3,1,2,'failed',0,0.0,1,'environment',1,X'0300');
CREATE TABLE issues (signature INTEGER PRIMARY KEY REFERENCES signatures, issue TEXT NOT NULL);
INSERT INTO "issues" VALUES(1,'#7');
CREATE TABLE label_sets (
    id INTEGER PRIMARY KEY,
    labels TEXT NOT NULL UNIQUE -- a JSON object with sorted keys
);
INSERT INTO "label_sets" VALUES(1,'{"product": "autopilot"}');
INSERT INTO "label_sets" VALUES(2,'{}');
CREATE TABLE signatures (
    id INTEGER PRIMARY KEY,
    signature TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL,
    reason TEXT NOT NULL,
    first_excerpt BLOB NOT NULL -- never changed, since the others are packed against it
);
INSERT INTO "signatures" VALUES(1,'s1',1,'fleet <name> is not ready',X'666C6565742073696D706C652D61206973206E6F74207265616479');
INSERT INTO "signatures" VALUES(2,'s2',1,'undefined: x',X'');
CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    format TEXT NOT NULL,
    time REAL NOT NULL, -- of the run, in seconds since 1970
    added REAL NOT NULL,
    commit_id TEXT,
    standin INTEGER NOT NULL,
    lists_passes INTEGER NOT NULL,
    unread TEXT NOT NULL -- a JSON list
);
INSERT INTO "sources" VALUES(1,'0','run-0','go-test',1767225600.0,1767225600.0,'abc123',0,1,'[]');
INSERT INTO "sources" VALUES(2,'1','run-1','go-test',1767312000.0,1767225600.0,NULL,0,0,'["It is cut short."]');
INSERT INTO "sources" VALUES(3,'2','run-2','go-test',1767398400.0,1767225600.0,NULL,1,1,'[]');
CREATE TABLE tests (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL, -- empty for the package itself
    package TEXT NOT NULL,
    UNIQUE (name, package)
);
INSERT INTO "tests" VALUES(1,'TestScale','e2e');
INSERT INTO "tests" VALUES(2,'','pkg');
COMMIT;
