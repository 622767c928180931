AFTER_NOTICE = ["apps.notices.queue.add_notice"]
LISTENERS = ["apps.notices.tasks.start_deliveries"]
MAIL_SERVERS = ["apps.notices.mail.server"]
