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
CREATE INDEX `runs_grantId` ON `runs` (`workspace`,`grantId`,`createdAt`) WHERE grantId IS NOT NULL;