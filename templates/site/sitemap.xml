<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<url><loc>{{ origin }}/</loc></url>{% for page in pages %}
<url><loc>{{ origin }}/{{ page.slug }}/</loc><lastmod>{{ page.published_at|date:"c" }}</lastmod></url>{% endfor %}
</urlset>
