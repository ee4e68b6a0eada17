ALTER TABLE `servers` ADD `encryptedOAuth` text;--> statement-breakpoint
ALTER TABLE `servers` ADD `signedInAt` integer;--> statement-breakpoint
ALTER TABLE `approvals` ADD `answeredBy` text;--> statement-breakpoint
ALTER TABLE `approvals` ADD `forAnHour` integer;