DROP INDEX `dogfood_sessions_open`;--> statement-breakpoint
CREATE INDEX `dogfood_sessions_open` ON `dogfood_sessions` (`workspace`,`startedAt`) WHERE status = 'open';--> statement-breakpoint
DROP INDEX `approvals_expiry`;--> statement-breakpoint
CREATE INDEX `approvals_expiry` ON `approvals` (`workspace`,`expiresAt`);--> statement-breakpoint
DROP INDEX `webhook_deliveries_due`;--> statement-breakpoint
CREATE INDEX `webhook_deliveries_due` ON `webhook_deliveries` (`workspace`,`finished`,`dueAt`);