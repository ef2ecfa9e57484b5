packageDeclarationVersion: 1
name: lab
version: 2.0.0
downloadUrl: https://plugins.example.com
