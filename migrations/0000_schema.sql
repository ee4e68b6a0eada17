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
	`servers` text,
	`policies` text DEFAULT '{}' NOT NULL,
	`createdAt` integer NOT NULL,
	`revokedAt` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `grants_tokenHash_unique` ON `grants` (`tokenHash`);--> statement-breakpoint
CREATE UNIQUE INDEX `grants_name` ON `grants` (`workspace`,`name`);--> statement-breakpoint
CREATE TABLE `oauth_refreshes` (
	`requestHash` text PRIMARY KEY NOT NULL,
	`encryptedAnswer` text,
	`expiresAt` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `sign_in_links` (
	`codeHash` text PRIMARY KEY NOT NULL,
	`grantId` text NOT NULL,
	`expiresAt` integer NOT NULL
);
--> statement-breakpoint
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
	`grantId` text,
	`server` text,
	`decision` text,
	`policy` text,
	`rule` text,
	`argumentNames` text,
	`shadowPolicy` text,
	`shadowRule` text,
	`unmined` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `calls_key` ON `calls` (`workspace`,`key`);--> statement-breakpoint
CREATE INDEX `calls_session` ON `calls` (`workspace`,`session`,`at`,`position`);--> statement-breakpoint
CREATE INDEX `calls_grant` ON `calls` (`workspace`,`grantId`,`at`) WHERE grantId IS NOT NULL;--> statement-breakpoint
CREATE INDEX `calls_shadow` ON `calls` (`workspace`,`shadowPolicy`) WHERE shadowPolicy IS NOT NULL;--> statement-breakpoint
CREATE INDEX `calls_workspace` ON `calls` (`workspace`);--> statement-breakpoint
CREATE TABLE `expired_calls` (
	`workspace` text NOT NULL,
	`key` text NOT NULL,
	PRIMARY KEY(`workspace`, `key`)
);
--> statement-breakpoint
CREATE TABLE `late_results` (
	`workspace` text NOT NULL,
	`callId` integer NOT NULL,
	`status` text NOT NULL,
	`error` text,
	`durationMs` integer,
	PRIMARY KEY(`workspace`, `callId`)
);
--> statement-breakpoint
CREATE TABLE `session_outcomes` (
	`workspace` text NOT NULL,
	`session` text NOT NULL,
	`succeeded` integer NOT NULL,
	`counted` integer,
	PRIMARY KEY(`workspace`, `session`)
);
--> statement-breakpoint
CREATE INDEX `session_outcomes_pending` ON `session_outcomes` (`workspace`) WHERE counted IS NOT succeeded;--> statement-breakpoint
CREATE TABLE `dogfood_terms` (
	`workspace` text NOT NULL,
	`kind` text NOT NULL,
	`name` text NOT NULL,
	`threshold` real,
	PRIMARY KEY(`workspace`, `kind`, `name`)
);
--> statement-breakpoint
CREATE TABLE `failure_cases` (
	`workspace` text NOT NULL,
	`id` text NOT NULL,
	`sessionId` text NOT NULL,
	`judgeRunId` text,
	`symptom` text NOT NULL,
	`rootCause` text NOT NULL,
	`systemLayer` text NOT NULL,
	`severity` text NOT NULL,
	`status` text NOT NULL,
	`createdAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
CREATE INDEX `failure_cases_status` ON `failure_cases` (`workspace`,`status`,`systemLayer`);--> statement-breakpoint
CREATE TABLE `fix_attempts` (
	`workspace` text NOT NULL,
	`id` text NOT NULL,
	`caseId` text NOT NULL,
	`failureClass` text NOT NULL,
	`rootCause` text NOT NULL,
	`layerCorrected` text NOT NULL,
	`description` text NOT NULL,
	`regressionProtection` text,
	`status` text NOT NULL,
	`evidence` text NOT NULL,
	`priorScore` real,
	`newScore` real,
	`proofSessionId` text,
	`createdAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
CREATE TABLE `judgements` (
	`workspace` text NOT NULL,
	`id` text NOT NULL,
	`sessionId` text NOT NULL,
	`loopType` text NOT NULL,
	`sessionStartedAt` integer NOT NULL,
	`kind` text NOT NULL,
	`judge` text NOT NULL,
	`selfJudged` integer NOT NULL,
	`rubricVersion` integer NOT NULL,
	`scores` text NOT NULL,
	`overall` real,
	`reasons` text NOT NULL,
	`unjudged` text,
	`notes` text,
	`failureClasses` text NOT NULL,
	`judgedAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
CREATE INDEX `judgements_session` ON `judgements` (`workspace`,`sessionId`,`judgedAt`);--> statement-breakpoint
CREATE INDEX `judgements_series` ON `judgements` (`workspace`,`loopType`,`kind`,`sessionStartedAt`,`judgedAt`);--> statement-breakpoint
CREATE TABLE `dogfood_observations` (
	`workspace` text NOT NULL,
	`id` text NOT NULL,
	`kind` text NOT NULL,
	`sessionId` text,
	`topic` text,
	`details` text NOT NULL,
	`at` integer NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
CREATE INDEX `dogfood_observations_session` ON `dogfood_observations` (`workspace`,`sessionId`);--> statement-breakpoint
CREATE INDEX `dogfood_observations_at` ON `dogfood_observations` (`workspace`,`at`);--> statement-breakpoint
CREATE INDEX `dogfood_observations_topic` ON `dogfood_observations` (`workspace`,`topic`,`at`) WHERE topic IS NOT NULL;--> statement-breakpoint
CREATE TABLE `dogfood_sessions` (
	`workspace` text NOT NULL,
	`id` text NOT NULL,
	`loopType` text NOT NULL,
	`grantId` text NOT NULL,
	`callSession` text,
	`status` text NOT NULL,
	`startedAt` integer NOT NULL,
	`endedAt` integer,
	`packetVersionUsed` text,
	`notes` text,
	`timeToFirstUsefulOutput` real,
	`delegationSucceeded` integer,
	`packetExported` integer,
	`runId` text,
	`runVerified` integer,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
CREATE INDEX `dogfood_sessions_started` ON `dogfood_sessions` (`workspace`,`startedAt`);--> statement-breakpoint
CREATE INDEX `dogfood_sessions_loop` ON `dogfood_sessions` (`workspace`,`loopType`,`startedAt`);--> statement-breakpoint
CREATE INDEX `dogfood_sessions_open` ON `dogfood_sessions` (`startedAt`) WHERE status = 'open';--> statement-breakpoint
CREATE TABLE `servers` (
	`workspace` text NOT NULL,
	`name` text NOT NULL,
	`origin` text NOT NULL,
	`encryptedAccess` text NOT NULL,
	`timeoutMs` integer NOT NULL,
	`tools` text NOT NULL,
	`createdAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `name`)
);
--> statement-breakpoint
CREATE TABLE `learning_sources` (
	`workspace` text NOT NULL,
	`key` text NOT NULL,
	`runId` text NOT NULL,
	PRIMARY KEY(`workspace`, `key`, `runId`)
);
--> statement-breakpoint
CREATE TABLE `learnings` (
	`id` integer PRIMARY KEY NOT NULL,
	`workspace` text NOT NULL,
	`key` text NOT NULL,
	`learningId` text NOT NULL,
	`content` text NOT NULL,
	`category` text NOT NULL,
	`tags` text NOT NULL,
	`sourceCycle` text,
	`terms` text NOT NULL,
	`timesSeen` integer NOT NULL,
	`createdAt` integer NOT NULL,
	`updatedAt` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `learnings_key` ON `learnings` (`workspace`,`key`);--> statement-breakpoint
CREATE INDEX `learnings_updated` ON `learnings` (`workspace`,`updatedAt`);--> statement-breakpoint
CREATE TABLE `mined_sessions` (
	`workspace` text NOT NULL,
	`session` text NOT NULL,
	`firstAt` integer NOT NULL,
	`lastAt` integer NOT NULL,
	`calls` integer NOT NULL,
	`countedAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `session`)
);
--> statement-breakpoint
CREATE INDEX `mined_sessions_last` ON `mined_sessions` (`workspace`,`lastAt`);--> statement-breakpoint
CREATE INDEX `mined_sessions_counted` ON `mined_sessions` (`workspace`,`countedAt`);--> statement-breakpoint
CREATE TABLE `mining` (
	`workspace` text PRIMARY KEY NOT NULL,
	`cursor` integer NOT NULL,
	`version` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `pattern_counts` (
	`workspace` text NOT NULL,
	`key` text NOT NULL,
	`kind` text NOT NULL,
	`occurrences` integer NOT NULL,
	`successes` integer NOT NULL,
	`errors` integer NOT NULL,
	`ms` integer NOT NULL,
	`timed` integer NOT NULL,
	`sessions` integer NOT NULL,
	`goodSessions` integer NOT NULL,
	`badSessions` integer NOT NULL,
	`examples` text NOT NULL,
	PRIMARY KEY(`workspace`, `key`)
);
--> statement-breakpoint
CREATE INDEX `pattern_counts_common` ON `pattern_counts` (`workspace`,`kind`,`occurrences`,`successes`);--> statement-breakpoint
CREATE INDEX `pattern_counts_failing` ON `pattern_counts` (`workspace`,`kind`,`errors`) WHERE errors > 0;--> statement-breakpoint
CREATE TABLE `pattern_sessions` (
	`workspace` text NOT NULL,
	`session` text NOT NULL,
	`key` text NOT NULL,
	`occurrences` integer NOT NULL,
	PRIMARY KEY(`workspace`, `session`, `key`)
);
--> statement-breakpoint
CREATE TABLE `approvals` (
	`id` text PRIMARY KEY NOT NULL,
	`workspace` text NOT NULL,
	`grantId` text NOT NULL,
	`grantName` text NOT NULL,
	`server` text NOT NULL,
	`tool` text NOT NULL,
	`digest` text NOT NULL,
	`encryptedArguments` text NOT NULL,
	`rule` text NOT NULL,
	`status` text NOT NULL,
	`note` text,
	`createdAt` integer NOT NULL,
	`expiresAt` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `approvals_live` ON `approvals` (`grantId`,`digest`) WHERE status != 'used';--> statement-breakpoint
CREATE INDEX `approvals_status` ON `approvals` (`workspace`,`status`);--> statement-breakpoint
CREATE INDEX `approvals_expiry` ON `approvals` (`expiresAt`);--> statement-breakpoint
CREATE TABLE `policies` (
	`workspace` text NOT NULL,
	`name` text NOT NULL,
	`version` integer NOT NULL,
	`draft` integer NOT NULL,
	`source` text NOT NULL,
	`author` text NOT NULL,
	`createdAt` integer NOT NULL,
	PRIMARY KEY(`workspace`, `name`, `version`)
);
--> statement-breakpoint
CREATE TABLE `reports` (
	`workspace` text NOT NULL,
	`period` text NOT NULL,
	`since` integer NOT NULL,
	`report` text,
	PRIMARY KEY(`workspace`, `period`, `since`)
);
--> statement-breakpoint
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
CREATE INDEX `runs_status` ON `runs` (`workspace`,`status`,`createdAt`);--> statement-breakpoint
CREATE TABLE `changes` (
	`seq` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`workspace` text NOT NULL,
	`type` text NOT NULL,
	`id` text NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `changes_record` ON `changes` (`workspace`,`type`,`id`);--> statement-breakpoint
CREATE INDEX `changes_workspace` ON `changes` (`workspace`);--> statement-breakpoint
CREATE TABLE `enrolled_keys` (
	`workspace` text NOT NULL,
	`grantName` text NOT NULL,
	`publicKey` text NOT NULL,
	PRIMARY KEY(`workspace`, `grantName`, `publicKey`)
);
--> statement-breakpoint
CREATE TABLE `webhook_deliveries` (
	`workspace` text NOT NULL,
	`webhookId` text NOT NULL,
	`eventId` text NOT NULL,
	`event` text NOT NULL,
	`tries` integer NOT NULL,
	`finished` integer NOT NULL,
	`dueAt` integer NOT NULL,
	PRIMARY KEY(`webhookId`, `eventId`)
);
--> statement-breakpoint
CREATE INDEX `webhook_deliveries_due` ON `webhook_deliveries` (`finished`,`dueAt`);--> statement-breakpoint
CREATE TABLE `webhooks` (
	`workspace` text NOT NULL,
	`id` text NOT NULL,
	`host` text NOT NULL,
	`encryptedUrl` text NOT NULL,
	`encryptedSecret` text NOT NULL,
	`format` text NOT NULL,
	`createdAt` integer NOT NULL,
	`lastResult` text,
	PRIMARY KEY(`workspace`, `id`)
);
