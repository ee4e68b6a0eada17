CREATE VIRTUAL TABLE learnings_fts USING fts5(terms, content='learnings', content_rowid='id', tokenize='porter unicode61 remove_diacritics 2');
--> statement-breakpoint
CREATE TRIGGER learnings_fts_insert AFTER INSERT ON learnings BEGIN
  INSERT INTO learnings_fts (rowid, terms) VALUES (new.id, new.terms);
END;
--> statement-breakpoint
CREATE TRIGGER learnings_fts_delete AFTER DELETE ON learnings BEGIN
  INSERT INTO learnings_fts (learnings_fts, rowid, terms) VALUES ('delete', old.id, old.terms);
END;
--> statement-breakpoint
CREATE TRIGGER learnings_fts_update AFTER UPDATE OF terms ON learnings BEGIN
  INSERT INTO learnings_fts (learnings_fts, rowid, terms) VALUES ('delete', old.id, old.terms);
  INSERT INTO learnings_fts (rowid, terms) VALUES (new.id, new.terms);
END;
--> statement-breakpoint
CREATE TRIGGER runs_insert_change AFTER INSERT ON runs WHEN new.endedAt IS NOT NULL BEGIN
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'run', new.runId);
END;
--> statement-breakpoint
CREATE TRIGGER runs_update_change AFTER UPDATE ON runs WHEN new.endedAt IS NOT NULL BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'run' AND id = new.runId;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'run', new.runId);
END;
--> statement-breakpoint
CREATE TRIGGER dogfood_terms_insert_change AFTER INSERT ON dogfood_terms BEGIN
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'term', new.kind || ' ' || new.name);
END;
--> statement-breakpoint
CREATE TRIGGER dogfood_terms_update_change AFTER UPDATE ON dogfood_terms BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'term' AND id = new.kind || ' ' || new.name;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'term', new.kind || ' ' || new.name);
END;
--> statement-breakpoint
CREATE TRIGGER dogfood_sessions_insert_change AFTER INSERT ON dogfood_sessions BEGIN
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'session', new.id);
END;
--> statement-breakpoint
CREATE TRIGGER dogfood_sessions_update_change AFTER UPDATE ON dogfood_sessions BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'session' AND id = new.id;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'session', new.id);
END;
--> statement-breakpoint
CREATE TRIGGER judgements_insert_change AFTER INSERT ON judgements BEGIN
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'judgement', new.id);
END;
--> statement-breakpoint
CREATE TRIGGER dogfood_observations_insert_change AFTER INSERT ON dogfood_observations BEGIN
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'observation', new.id);
END;
--> statement-breakpoint
CREATE TRIGGER failure_cases_insert_change AFTER INSERT ON failure_cases BEGIN
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'case', new.id);
END;
--> statement-breakpoint
CREATE TRIGGER failure_cases_update_change AFTER UPDATE ON failure_cases BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'case' AND id = new.id;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'case', new.id);
END;
--> statement-breakpoint
CREATE TRIGGER fix_attempts_insert_change AFTER INSERT ON fix_attempts BEGIN
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'fix', new.id);
END;
--> statement-breakpoint
CREATE TRIGGER learnings_insert_change AFTER INSERT ON learnings BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'learning' AND id = new.key;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'learning', new.key);
END;
--> statement-breakpoint
CREATE TRIGGER learnings_update_change AFTER UPDATE ON learnings BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'learning' AND id = new.key;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'learning', new.key);
END;
--> statement-breakpoint
CREATE TRIGGER learning_sources_insert_change AFTER INSERT ON learning_sources BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'learning_source' AND id = new.runId || ' ' || new.key;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'learning_source', new.runId || ' ' || new.key);
END;
--> statement-breakpoint
CREATE TRIGGER session_outcomes_insert_change AFTER INSERT ON session_outcomes BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'outcome' AND id = new.session;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'outcome', new.session);
END;
--> statement-breakpoint
CREATE TRIGGER session_outcomes_update_change AFTER UPDATE OF succeeded ON session_outcomes BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'outcome' AND id = new.session;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'outcome', new.session);
END;
--> statement-breakpoint
CREATE TRIGGER reports_insert_change AFTER INSERT ON reports WHEN new.report IS NOT NULL BEGIN
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'report', new.period || ' ' || new.since);
END;
--> statement-breakpoint
CREATE TRIGGER reports_update_change AFTER UPDATE ON reports WHEN new.report IS NOT NULL BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'report' AND id = new.period || ' ' || new.since;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'report', new.period || ' ' || new.since);
END;
--> statement-breakpoint
CREATE TRIGGER calls_update_change AFTER UPDATE OF status ON calls BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'call' AND id = new.key;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'call', new.key);
END;
