-- Earlier releases stored any number. A tool whose total time holds an impossible one is timed again from its retained calls.
UPDATE pattern_counts SET ms = 0, timed = -1
WHERE kind = 'tool' AND (ms NOT BETWEEN 0 AND timed * 2592000000 OR (workspace, substr(key, 6)) IN (
  SELECT workspace, tool FROM calls WHERE durationMs NOT BETWEEN 0 AND 2592000000
));
--> statement-breakpoint
UPDATE calls SET durationMs = NULL WHERE durationMs NOT BETWEEN 0 AND 2592000000;
--> statement-breakpoint
UPDATE late_results SET durationMs = NULL WHERE durationMs NOT BETWEEN 0 AND 2592000000;
--> statement-breakpoint
UPDATE pattern_counts SET ms = retained.ms, timed = retained.timed FROM (
  SELECT c.workspace, c.tool, total(c.durationMs) AS ms, count(c.durationMs) AS timed
  FROM calls c JOIN mining m ON m.workspace = c.workspace AND c.id <= m.cursor
  WHERE c.unmined IS NULL AND (c.workspace, c.tool) IN (SELECT workspace, substr(key, 6) FROM pattern_counts WHERE timed = -1)
  GROUP BY c.workspace, c.tool
) AS retained
WHERE pattern_counts.timed = -1 AND pattern_counts.workspace = retained.workspace AND substr(key, 6) = retained.tool;
--> statement-breakpoint
UPDATE pattern_counts SET timed = 0 WHERE timed = -1;
--> statement-breakpoint
UPDATE pattern_counts SET ms = 0, timed = 0 WHERE ms NOT BETWEEN -1e18 AND 1e18;
--> statement-breakpoint
UPDATE calls SET at = 0 WHERE at NOT BETWEEN 0 AND 8640000000000000;
--> statement-breakpoint
UPDATE mined_sessions SET firstAt = 0, lastAt = min(max(lastAt, 0), 8640000000000000) WHERE firstAt < 0 OR lastAt > 8640000000000000;
--> statement-breakpoint
UPDATE dogfood_sessions SET timeToFirstUsefulOutput = NULL WHERE timeToFirstUsefulOutput NOT BETWEEN 0 AND 1e12;
--> statement-breakpoint
-- A deleted learning is a change too, so that laptops drop their copies.
CREATE TRIGGER learnings_delete_change AFTER DELETE ON learnings BEGIN
  DELETE FROM changes WHERE workspace = old.workspace AND type = 'learning' AND id = old.key;
  INSERT INTO changes (workspace, type, id) VALUES (old.workspace, 'learning', old.key);
END;
