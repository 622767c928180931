{% autoescape on %}<!-- Written by Bulkhead, which undoes any edit. 18.16 and current releases both accept it. -->
<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <!-- The native protocol alone: no HTTP, and no port for replication. -->
  <listen_host>127.0.0.1</listen_host>
  <tcp_port>{{ server.port }}</tcp_port>
  <path>{{ state.clickhouse }}/data/</path>
  <users_config>clickhouse-users.xml</users_config>
  <default_profile>default</default_profile>
  <timezone>UTC</timezone>
  <umask>077</umask>
  <max_concurrent_queries>32</max_concurrent_queries>
  <mark_cache_size>134217728</mark_cache_size>
  <max_table_size_to_drop>0</max_table_size_to_drop>
  <!-- Deleted rows leave the disk soon. -->
  <merge_tree><old_parts_lifetime>60</old_parts_lifetime></merge_tree>
</yandex>{% endautoescape %}
