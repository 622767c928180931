<!-- Written by Bulkhead, which undoes any edit. There is no `default` user. -->
<yandex>
  <profiles>
    <default>
      <background_pool_size>2</background_pool_size>
      <background_schedule_pool_size>1</background_schedule_pool_size>
    </default>
    <console>
      <max_memory_usage>4294967296</max_memory_usage>
      <max_bytes_before_external_group_by>2147483648</max_bytes_before_external_group_by>
    </console>
    <agent>
      <max_memory_usage>{{ max_bytes }}</max_memory_usage>
      <max_memory_usage_for_user>{{ max_bytes }}</max_memory_usage_for_user>
      <max_execution_time>{{ max_seconds }}</max_execution_time>
      <max_concurrent_queries_for_user>8</max_concurrent_queries_for_user>
      <readonly>1</readonly>
    </agent>
  </profiles>
  <users>{% for account, name, digest in users %}
    <{{ name }}>
      <password_sha256_hex>{{ digest }}</password_sha256_hex>
      <networks><ip>127.0.0.1</ip></networks>
      <profile>{{ account }}</profile>
      <quota>default</quota>
      <allow_databases><database>{{ server.database }}</database></allow_databases>
    </{{ name }}>{% endfor %}
  </users>
  <quotas><default/></quotas>
</yandex>
