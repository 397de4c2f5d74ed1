BEGIN TRANSACTION;
CREATE TABLE conversations (
        session_id TEXT PRIMARY KEY,
        site_name TEXT NOT NULL,
        created_at TEXT NOT NULL,
        last_message_at TEXT NOT NULL,
        turn_count INTEGER NOT NULL,
        first_query TEXT NOT NULL,
        expires_at REAL
    );
INSERT INTO "conversations" VALUES('a','demo','2020-01-01T00:01:00.000000+00:00','2020-01-01T00:01:00.000000+00:00',1,'Ça coûte combien ?',NULL);
CREATE TABLE turns (
        session_id TEXT NOT NULL,
        number INTEGER NOT NULL,
        turn TEXT NOT NULL,
        PRIMARY KEY (session_id, number)
    );
INSERT INTO "turns" VALUES('a',1,'{"version":1,"id":"0123456789abcdef","session_id":"a","site_name":"demo","number":1,"created_at":"2020-01-01T00:01:00.000000+00:00","status":"ok","error":null,"query":"Ça coûte combien ?","cta":null,"response":"49 €.","answered":false,"unanswered_reason":null,"system":"new","intent":null,"route":null,"route_reason":null,"skills":[],"ranking":{"intents":[],"skills":[],"intent_threshold":null,"skill_threshold":null},"sources":[],"state":{"booking":null},"features":{},"environment":"development","bot":"builtin","bot_session":null,"model":"offline","usage":null,"context_used":null,"context_window":null,"trimmed":[],"timings_ms":{},"notices":[],"stages":[],"model_calls":[],"tool_calls":[],"open_tools":false,"context_keys":[],"files":{}}');
CREATE INDEX by_time ON conversations (last_message_at, session_id);
CREATE INDEX by_site ON conversations (site_name, last_message_at, session_id);
CREATE INDEX by_expiry ON conversations (expires_at) WHERE expires_at IS NOT NULL;
CREATE TRIGGER forget AFTER DELETE ON conversations BEGIN
        DELETE FROM turns WHERE session_id = old.session_id;
    END;
COMMIT;
PRAGMA user_version = 1;
