runtime: yaml
name: declared
components:
  Site:
    inputs:
      title:
        type: string
      greeting:
        type: string
        default: hello
    variables:
      heading: ${greeting} ${title}
    resources:
      page:
        type: lab:Thing
        properties:
          value: ${heading}
      link:
        type: lab:Thing
        properties:
          value: ${page.arn}
    outputs:
      heading: ${page.value}
      arn: ${link.arn}
