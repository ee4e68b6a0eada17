CREATE TABLE `audit_log` (
	`id` integer PRIMARY KEY NOT NULL,
	`workspace` text NOT NULL,
	`at` integer NOT NULL,
	`actor` text NOT NULL,
	`action` text NOT NULL,
	`subject` text NOT NULL
);
--> statement-breakpoint
CREATE INDEX `audit_log_workspace` ON `audit_log` (`workspace`);--> statement-breakpoint
CREATE TABLE `grants` (
	`id` text PRIMARY KEY NOT NULL,
	`workspace` text NOT NULL,
	`name` text NOT NULL,
	`kind` text NOT NULL,
	`tokenHash` text NOT NULL,
	`checkouts` text,
	`createdAt` integer NOT NULL,
	`revokedAt` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `grants_tokenHash_unique` ON `grants` (`tokenHash`);--> statement-breakpoint
CREATE UNIQUE INDEX `grants_name` ON `grants` (`workspace`,`name`);--> statement-breakpoint
CREATE TABLE `signing_keys` (
	`workspace` text NOT NULL,
	`generation` integer NOT NULL,
	`publicKey` text NOT NULL,
	`encryptedKey` text NOT NULL,
	`createdAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `generation`)
);
--> statement-breakpoint
CREATE TABLE `workspaces` (
	`name` text PRIMARY KEY NOT NULL,
	`createdAt` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `calls` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`workspace` text NOT NULL,
	`key` text NOT NULL,
	`session` text NOT NULL,
	`at` integer NOT NULL,
	`position` integer NOT NULL,
	`tool` text NOT NULL,
	`status` text NOT NULL,
	`durationMs` integer,
	`error` text,
	`phase` text,
	`grantId` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `calls_key` ON `calls` (`workspace`,`key`);--> statement-breakpoint
CREATE INDEX `calls_session` ON `calls` (`workspace`,`session`,`at`,`position`);--> statement-breakpoint
CREATE INDEX `calls_workspace` ON `calls` (`workspace`);--> statement-breakpoint
CREATE TABLE `checkouts` (
	`workspace` text NOT NULL,
	`name` text NOT NULL,
	`runner` text NOT NULL,
	`connectedAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `name`)
);
--> statement-breakpoint
CREATE TABLE `runs` (
	`workspace` text NOT NULL,
	`runId` text NOT NULL,
	`version` integer NOT NULL,
	`grantId` text NOT NULL,
	`goal` text NOT NULL,
	`mode` text NOT NULL,
	`status` text NOT NULL,
	`stage` text NOT NULL,
	`attempt` integer NOT NULL,
	`checkout` text,
	`verified` integer NOT NULL,
	`summary` text NOT NULL,
	`createdAt` integer NOT NULL,
	`endedAt` integer,
	PRIMARY KEY(`workspace`, `runId`)
);
--> statement-breakpoint
CREATE INDEX `runs_created` ON `runs` (`workspace`,`createdAt`);--> statement-breakpoint
CREATE INDEX `runs_status` ON `runs` (`workspace`,`status`,`createdAt`);