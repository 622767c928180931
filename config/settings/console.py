"""The Console: its web process, Celery, django-q2 and the commands that staff run."""

from datetime import timedelta

from apps.core.surfaces import Account, Database, Role
from config import paths
from config.settings.base import *
from config.settings.base import CONSOLE_URL, HOME, SITE_URL, databases, secret_key

SURFACE = Account.CONSOLE
SECRET_KEY = secret_key(SURFACE)

DATABASES = databases(Role.CONSOLE, Database.CONSOLE, Database.SITE, Database.BRIDGE)
READY_DATABASES = [Database.CONSOLE, Database.SITE, Database.BRIDGE]

INSTALLED_APPS = [
    "apps.core",
    "apps.stack",
    "apps.store",
    "apps.bridge",
    "apps.site",
    "apps.console",
    "apps.console.accounts",
    "apps.console.approvals",
    "apps.console.tokens",
    "apps.console.oauth",
    "apps.workspace",  # Before apps.tables, whose `app` command it extends.
    "apps.tables",
    "apps.tables.spreadsheets",
    "apps.tables.saved_views",
    "apps.publishing",
    "apps.publishing.dashboards",
    "apps.questions",
    "apps.backups",
    "apps.retention",
    "apps.analytics",
    "apps.connectors",
    "apps.notices",
    "apps.demo",
    "apps.agent",
    "apps.api",
    "unfold.apps.BasicAppConfig",
    "apps.console.apps.ConsoleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_otp.plugins.otp_totp",
    "django_q",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "apps.console.middleware.UploadNameMiddleware",
    "apps.api.middleware.ApiMiddleware",
    "apps.console.submissions.SubmissionMiddleware",
    "apps.console.oauth.middleware.PopupMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "apps.console.middleware.SecondStepMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "apps.console.middleware.RefusalMiddleware",
    "apps.console.middleware.AppLimitMiddleware",
    "apps.core.views.OverloadMiddleware",
    "apps.tables.middleware.ThrottleMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "config.urls.console"

# The form for a row has two fields for each column, of which a table can have 1,600.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 3_500
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 1024**2

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [paths.TEMPLATES],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Staff

AUTH_USER_MODEL = "console.Staff"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "admin:login"

# Locking the pair means that a stranger's guesses do not lock the real person out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
# It records the form of a failed attempt, and masks only "password" by itself.
AXES_SENSITIVE_PARAMETERS = [
    "username",
    "ip_address",
    "new_password",
    "repeated",
    "code",
    "current_code",
]
AXES_CLIENT_IP_CALLABLE = "apps.console.middleware.client_address"
AXES_USERNAME_CALLABLE = "apps.console.middleware.login_name"
AXES_LOCKOUT_CALLABLE = "apps.console.accounts.login.locked_out"
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False

# Phones keep good time, and following a "drift" would only follow someone who types slowly.
OTP_TOTP_SYNC = False

# Browsers share cookies across the ports of a host. So no script can read ours, nginx keeps them
# from the site, and the port in their names keeps installations from logging each other out.
SESSION_COOKIE_NAME = f"bulkhead_{HOME.config.console_port}_session"
CSRF_COOKIE_NAME = f"bulkhead_{HOME.config.console_port}_csrf"
if HOME.config.tls:
    # With this prefix, a browser takes the cookie from no other host, such as the site's.
    SESSION_COOKIE_NAME = f"__Host-{SESSION_COOKIE_NAME}"
    CSRF_COOKIE_NAME = f"__Host-{CSRF_COOKIE_NAME}"
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "apps.console.pages.stale_form"
CSRF_TRUSTED_ORIGINS = [CONSOLE_URL]
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

# Work

Q_CLUSTER = {
    "name": "bulkhead",
    "broker_class": "apps.console.broker.ListeningBroker",
    "orm": Database.CONSOLE.alias,
    "poll": 0,
    # A backup may take one of them for hours.
    "workers": 3,
    "timeout": 3600,
    "retry": 3660,
    "ack_failures": True,
    "save_limit": -1,
    # Its schedule rows are unsigned, and beat does the scheduling.
    "scheduler": False,
}

CELERY_BROKER_URL = HOME.broker_url
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
# With a limit, a worker of threads fetches no more until its event loop next wakes.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_WORKER_REDIRECT_STDOUTS = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

# Look

# Every page goes through this list, and the Console has one language.
LANGUAGES = [("en", "English")]
UNFOLD = {
    "SITE_TITLE": "Bulkhead",
    "SITE_HEADER": "Bulkhead",
    "SITE_SUBHEADER": "Console",
    "SITE_SYMBOL": "shield_lock",
    "SITE_URL": SITE_URL,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/console/icon.svg"}],
    "SHOW_HISTORY": False,
    "ENVIRONMENT": "apps.console.isolation.badge",
    "STYLES": ["/static/console/console.css"],
    "ACCOUNT": {"navigation": [{"title": "My account", "link": "/account/"}]},
    "SIDEBAR": {"navigation": "apps.console.navigation.sidebar"},
    "COLORS": {
        "primary": {
            "50": "#eef9fb",
            "100": "#d4eff5",
            "200": "#aedfeb",
            "300": "#77c6da",
            "400": "#3fa6c2",
            "500": "#1f88a7",
            "600": "#176d8c",
            "700": "#175972",
            "800": "#1a4a5e",
            "900": "#1a3f50",
            "950": "#0c2836",
        }
    },
}
