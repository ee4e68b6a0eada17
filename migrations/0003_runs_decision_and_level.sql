ALTER TABLE `runs` ADD `decision` text;--> statement-breakpoint
ALTER TABLE `runs` ADD `level` text;--> statement-breakpoint
UPDATE runs SET decision = 'accepted' WHERE status = 'completed' AND NOT verified AND summary LIKE 'Accepted%';--> statement-breakpoint
UPDATE runs SET decision = 'rejected' WHERE status = 'failed' AND summary LIKE 'Failed: Rejected by %';
