{
	"configuration": {
		"size": {
			"type": "Number",
			"default": 2
		}
	},
	"outputs": {
		"size": "${size}"
	}
}
