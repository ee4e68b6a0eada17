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
