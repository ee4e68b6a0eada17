/** What a call of a tool can do, from least to most harm. */
export const RISK_CLASSES = ["Read", "Write", "Execute", "Destructive", "Financial"] as const;
export type RiskClass = (typeof RISK_CLASSES)[number];
