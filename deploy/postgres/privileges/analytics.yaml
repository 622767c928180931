# Users' own event tables are app tables, in the app `analytics`.
databases:
  console_db:
    bulkhead_console:
      schemas: {bulkhead_analytics: [USAGE]}
      tables:
        bulkhead_analytics.signals: [SELECT, INSERT, DELETE, TRUNCATE]
    bulkhead_reader: &reads_signals
      schemas: {bulkhead_analytics: [USAGE]}
      tables:
        bulkhead_analytics.signals: [SELECT]
    bulkhead_masked: *reads_signals
    bulkhead_viewer: *reads_signals
    bulkhead_agent:
      tables:
        public.analytics_*: [SELECT]
