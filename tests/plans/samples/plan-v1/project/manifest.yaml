apiVersion: openapplicationmodel/v1alphav1
kind: AppManifest
metadata:
  name: code
spec:
  id: "0840948c"
  filename: code.txt
  sha256: b57b236c9bcd2a61fcd627b69ae2d7a6eb5bc13f2dc25311348ee08df43bc0c4
---
apiVersion: openapplicationmodel/v1alphav1
kind: Manifest
metadata:
  name: shop
  labels:
    version: "1.0"
spec:
  artifacts:
    - id: "0840948c"
