ALTER TABLE `dogfood_terms` ADD `floors` text;--> statement-breakpoint
ALTER TABLE `dogfood_terms` ADD `blockOn` text;--> statement-breakpoint
ALTER TABLE `dogfood_terms` ADD `independent` integer;--> statement-breakpoint
ALTER TABLE `failure_cases` ADD `setBy` text;--> statement-breakpoint
CREATE INDEX `fix_attempts_case` ON `fix_attempts` (`workspace`,`caseId`);--> statement-breakpoint
UPDATE `failure_cases` SET `setBy` = last.actor FROM (
  SELECT workspace, subject, actor, max(id) FROM audit_log WHERE action = 'case.status' GROUP BY workspace, subject
) AS last WHERE last.workspace = failure_cases.workspace AND last.subject = failure_cases.id || ' ' || failure_cases.status;
