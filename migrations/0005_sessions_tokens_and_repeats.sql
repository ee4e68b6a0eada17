CREATE TABLE `browser_sessions` (
	`cookieHash` text PRIMARY KEY NOT NULL,
	`grantId` text NOT NULL,
	`expiresAt` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `run_calls` (
	`workspace` text NOT NULL,
	`digest` text NOT NULL,
	`key` text NOT NULL,
	`request` text NOT NULL,
	`at` integer NOT NULL,
	`repeatsFrom` integer,
	PRIMARY KEY(`workspace`, `digest`)
);
--> statement-breakpoint
ALTER TABLE `grants` ADD `expiresAt` integer;--> statement-breakpoint
ALTER TABLE `grants` ADD `updatedAt` integer;--> statement-breakpoint
ALTER TABLE `grants` ADD `lastUsedAt` integer;--> statement-breakpoint
ALTER TABLE `failure_cases` ADD `updatedAt` integer;--> statement-breakpoint
ALTER TABLE `dogfood_sessions` ADD `updatedAt` integer;--> statement-breakpoint
ALTER TABLE `servers` ADD `updatedAt` integer;--> statement-breakpoint
ALTER TABLE `learnings` ADD `author` text;--> statement-breakpoint
ALTER TABLE `learnings` ADD `pulled` integer;--> statement-breakpoint
CREATE INDEX `audit_log_at` ON `audit_log` (`workspace`,`at`);