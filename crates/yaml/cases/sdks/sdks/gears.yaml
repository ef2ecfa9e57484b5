packageDeclarationVersion: 1
name: maker
version: 1.0.0
parameterization: {name: gears, version: 3.0.0, value: AQI=}
