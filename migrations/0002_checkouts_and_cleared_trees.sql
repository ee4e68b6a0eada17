CREATE TABLE `cleared_trees` (
	`workspace` text NOT NULL,
	`runId` text NOT NULL,
	`version` integer NOT NULL,
	`machine` text NOT NULL,
	`checkout` text NOT NULL,
	`base` text NOT NULL,
	`baseSource` text NOT NULL,
	`tree` text NOT NULL,
	`at` integer NOT NULL,
	`acceptance` text,
	PRIMARY KEY(`workspace`, `runId`)
);
--> statement-breakpoint
CREATE INDEX `cleared_trees_tree` ON `cleared_trees` (`workspace`,`machine`,`tree`);--> statement-breakpoint
CREATE INDEX `cleared_trees_source` ON `cleared_trees` (`workspace`,`machine`,`baseSource`,`at`);--> statement-breakpoint
CREATE INDEX `cleared_trees_accepted` ON `cleared_trees` (`workspace`,`machine`,`at`) WHERE acceptance IS NOT NULL;--> statement-breakpoint
ALTER TABLE `checkouts` ADD `machine` text;--> statement-breakpoint
ALTER TABLE `checkouts` ADD `path` text;--> statement-breakpoint
ALTER TABLE `checkouts` ADD `standing` integer DEFAULT true NOT NULL;