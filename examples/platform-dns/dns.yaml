description: The company's DNS zone, written by whoever manages it.
contract:
  type: object
  required: [zone_id, zone_name]
  properties:
    zone_id: {type: string, pattern: "^[A-Z0-9]+$"}
    zone_name: {type: string}
    name_servers: {type: array, items: {type: string}}
