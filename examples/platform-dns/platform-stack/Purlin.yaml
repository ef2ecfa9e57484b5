publish:
  - environment: platform/dns
    outputs: {zone_id: zoneId, zone_name: zoneName}
    prefix: TF_VAR_
