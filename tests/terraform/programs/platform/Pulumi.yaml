name: platform
runtime: yaml
description: An application in Kubernetes, with its database and its certificate

config:
  databasePort:
    type: integer
  replicas:
    type: integer
    default: 1

resources:
  suffix:
    type: random:RandomId
    properties:
      byteLength: 3

  password:
    type: random:RandomPassword
    properties:
      length: 20
      special: false

  namespace:
    type: kubernetes:NamespaceV1
    properties:
      metadata:
        name: shop-${suffix.hex}

  role:
    type: postgresql:Role
    properties:
      name: ${namespace.metadata.name}
      login: true
      password: ${password.result}

  database:
    type: postgresql:Database
    properties:
      name: orders
      owner: ${role.name}

  # Its config is unknown until the role exists.
  asOwner:
    type: pulumi:providers:postgresql
    properties:
      host: 127.0.0.1
      port: ${databasePort}
      database: ${database.name}
      username: ${role.name}
      password: ${password.result}
      sslmode: disable
      superuser: false

  tables:
    type: postgresql:Schema
    properties:
      name: sales
    options:
      provider: ${asOwner}

  key:
    type: tls:PrivateKey
    properties:
      algorithm: ECDSA
      ecdsaCurve: P256

  certificate:
    type: tls:SelfSignedCert
    properties:
      privateKeyPem: ${key.privateKeyPem}
      subject:
        commonName: ${namespace.metadata.name}
      dnsNames:
        - web.${namespace.metadata.name}.svc
      validityPeriodHours: 24
      allowedUses: [server_auth]

  settings:
    type: kubernetes:ConfigMapV1
    properties:
      metadata:
        name: settings
        namespace: ${namespace.metadata.name}
      data:
        database_schema: ${tables.name}
        tls.crt: ${certificate.certPem}

  credentials:
    type: kubernetes:SecretV1
    properties:
      metadata:
        name: credentials
        namespace: ${namespace.metadata.name}
      data:
        url: postgresql://${role.name}:${password.result}@127.0.0.1:${databasePort}/${database.name}
        tls.key: ${key.privateKeyPem}

  web:
    type: kubernetes:DeploymentV1
    properties:
      # The cluster has no nodes.
      waitForRollout: false
      metadata:
        name: web
        namespace: ${namespace.metadata.name}
      spec:
        replicas: ${replicas}
        selector:
          matchLabels: {app: web}
        template:
          metadata:
            labels: {app: web}
          spec:
            containers:
              - name: web
                image: shop:1
                ports:
                  - containerPort: 8443
                envs:
                  - name: DATABASE_URL
                    valueFrom:
                      secretKeyRef:
                        name: ${credentials.metadata.name}
                        key: url
            volumes:
              - name: settings
                configMap:
                  name: ${settings.metadata.name}

outputs:
  namespace: ${namespace.metadata.name}
  deployment: ${web.metadata.uid}
  image: ${web.spec.template.spec.containers[0].image}
  password: ${password.result}
