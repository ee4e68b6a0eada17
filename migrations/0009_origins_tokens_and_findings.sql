CREATE TABLE `price_tables` (
	`workspace` text PRIMARY KEY NOT NULL,
	`prices` text,
	`updatedAt` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `span_notes` (
	`workspace` text NOT NULL,
	`span` text NOT NULL,
	`parent` text,
	`facts` text NOT NULL,
	`storedAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `span`)
);
--> statement-breakpoint
CREATE INDEX `span_notes_parent` ON `span_notes` (`workspace`,`parent`) WHERE parent IS NOT NULL;--> statement-breakpoint
CREATE INDEX `span_notes_stored` ON `span_notes` (`workspace`,`storedAt`);--> statement-breakpoint
CREATE TABLE `usage` (
	`workspace` text NOT NULL,
	`key` text NOT NULL,
	`session` text NOT NULL,
	`at` integer NOT NULL,
	`repo` text,
	`agent` text,
	`model` text,
	`grantId` text,
	`input` integer NOT NULL,
	`output` integer NOT NULL,
	`cacheRead` integer NOT NULL,
	`cacheWrite` integer NOT NULL,
	`cacheWrite1h` integer NOT NULL,
	`counted` integer,
	PRIMARY KEY(`workspace`, `key`)
);
--> statement-breakpoint
CREATE INDEX `usage_session` ON `usage` (`workspace`,`session`,`at`);--> statement-breakpoint
CREATE INDEX `usage_pending` ON `usage` (`workspace`) WHERE counted IS NULL;--> statement-breakpoint
CREATE TABLE `mined_days` (
	`workspace` text NOT NULL,
	`day` integer NOT NULL,
	`changes` integer NOT NULL,
	PRIMARY KEY(`workspace`, `day`)
);
--> statement-breakpoint
CREATE TABLE `session_facets` (
	`workspace` text NOT NULL,
	`session` text NOT NULL,
	`facet` text NOT NULL,
	`value` text NOT NULL,
	`lastAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `session`, `facet`, `value`)
);
--> statement-breakpoint
CREATE INDEX `session_facets_value` ON `session_facets` (`workspace`,`facet`,`value`,`lastAt`);--> statement-breakpoint
CREATE TABLE `fixed_findings` (
	`workspace` text NOT NULL,
	`id` text NOT NULL,
	`filter` text NOT NULL,
	`fixedAt` integer NOT NULL,
	`finding` text NOT NULL,
	PRIMARY KEY(`workspace`, `filter`, `id`)
);
--> statement-breakpoint
ALTER TABLE `calls` ADD `kind` text;--> statement-breakpoint
ALTER TABLE `calls` ADD `repo` text;--> statement-breakpoint
ALTER TABLE `calls` ADD `agent` text;--> statement-breakpoint
ALTER TABLE `calls` ADD `model` text;--> statement-breakpoint
ALTER TABLE `calls` ADD `waitedMs` integer;--> statement-breakpoint
ALTER TABLE `calls` ADD `harmless` integer;--> statement-breakpoint
ALTER TABLE `calls` ADD `rerun` integer;--> statement-breakpoint
ALTER TABLE `calls` ADD `path` text;--> statement-breakpoint
ALTER TABLE `late_results` ADD `details` text;--> statement-breakpoint
ALTER TABLE `judgements` ADD `byPerson` integer;--> statement-breakpoint
ALTER TABLE `pattern_counts` ADD `excused` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `reports` ADD `revision` integer;--> statement-breakpoint
CREATE TRIGGER usage_insert_change AFTER INSERT ON usage BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'usage' AND id = new.key;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'usage', new.key);
END;
--> statement-breakpoint
CREATE TRIGGER usage_update_change AFTER UPDATE OF input ON usage BEGIN
  DELETE FROM changes WHERE workspace = new.workspace AND type = 'usage' AND id = new.key;
  INSERT INTO changes (workspace, type, id) VALUES (new.workspace, 'usage', new.key);
END;
--> statement-breakpoint
CREATE TRIGGER usage_delete AFTER DELETE ON usage BEGIN
  DELETE FROM changes WHERE workspace = old.workspace AND type = 'usage' AND id = old.key;
END;
--> statement-breakpoint
INSERT INTO session_facets (workspace, session, facet, value, lastAt)
  SELECT workspace, session, 'grant', grantId, max(at) FROM calls WHERE grantId IS NOT NULL AND unmined IS NULL
  GROUP BY workspace, session, grantId;
--> statement-breakpoint
INSERT INTO mined_days (workspace, day, changes)
  SELECT DISTINCT workspace, at - at % 86400000, 1 FROM calls WHERE unmined IS NULL;
