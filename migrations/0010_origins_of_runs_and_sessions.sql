ALTER TABLE `fix_attempts` ADD `author` text;--> statement-breakpoint
ALTER TABLE `dogfood_sessions` ADD `repo` text;--> statement-breakpoint
ALTER TABLE `dogfood_sessions` ADD `agent` text;--> statement-breakpoint
ALTER TABLE `dogfood_sessions` ADD `model` text;--> statement-breakpoint
CREATE INDEX `dogfood_sessions_repo` ON `dogfood_sessions` (`workspace`,`repo`,`startedAt`) WHERE repo IS NOT NULL;--> statement-breakpoint
CREATE INDEX `dogfood_sessions_agent` ON `dogfood_sessions` (`workspace`,`agent`,`startedAt`) WHERE agent IS NOT NULL;--> statement-breakpoint
CREATE INDEX `dogfood_sessions_model` ON `dogfood_sessions` (`workspace`,`model`,`startedAt`) WHERE model IS NOT NULL;--> statement-breakpoint
CREATE INDEX `dogfood_sessions_grantId` ON `dogfood_sessions` (`workspace`,`grantId`,`startedAt`) WHERE grantId IS NOT NULL;--> statement-breakpoint
ALTER TABLE `runs` ADD `repo` text;--> statement-breakpoint
ALTER TABLE `runs` ADD `agent` text;--> statement-breakpoint
ALTER TABLE `runs` ADD `model` text;--> statement-breakpoint
CREATE INDEX `runs_repo` ON `runs` (`workspace`,`repo`,`createdAt`) WHERE repo IS NOT NULL;--> statement-breakpoint
CREATE INDEX `runs_agent` ON `runs` (`workspace`,`agent`,`createdAt`) WHERE agent IS NOT NULL;--> statement-breakpoint
CREATE INDEX `runs_model` ON `runs` (`workspace`,`model`,`createdAt`) WHERE model IS NOT NULL;--> statement-breakpoint
CREATE INDEX `runs_grantId` ON `runs` (`workspace`,`grantId`,`createdAt`) WHERE grantId IS NOT NULL;--> statement-breakpoint
UPDATE calls SET repo = lower(repo), agent = lower(agent), model = lower(model)
  WHERE repo != lower(repo) OR agent != lower(agent) OR model != lower(model);--> statement-breakpoint
UPDATE usage SET repo = lower(repo), agent = lower(agent), model = lower(model)
  WHERE repo != lower(repo) OR agent != lower(agent) OR model != lower(model);--> statement-breakpoint
UPDATE OR REPLACE session_facets SET value = lower(value) WHERE facet != 'grant' AND value != lower(value);--> statement-breakpoint
UPDATE fixed_findings SET finding = json_set(finding, '$.places', json(lower(finding -> 'places')));
