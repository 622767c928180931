# Users' own event tables are app tables, in the app `analytics`.
databases:
  console_db:
    bulkhead_console:
      schemas: {bulkhead_analytics: [USAGE]}
      tables:
        bulkhead_analytics.signals: [SELECT, INSERT, DELETE, TRUNCATE]
    bulkhead_reader:
      schemas: {bulkhead_analytics: [USAGE]}
      tables:
        bulkhead_analytics.signals: [SELECT]
    bulkhead_agent:
      tables:
        public.analytics_*: [SELECT]
