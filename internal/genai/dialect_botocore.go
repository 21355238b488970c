package genai

// botocore is OpenTelemetry's instrumentation of boto3. It copies Bedrock's count of input, which leaves out the cache.
var botocore = dialect{
	scopes: []string{"opentelemetry.instrumentation.botocore.bedrock-runtime", "opentelemetry.instrumentation.botocore"},
	claims: func(r *reading) bool {
		return r.str(provider) == "aws.bedrock" && r.attribute("rpc.system") == "aws-api"
	},
	refine: func(r *reading) { r.cacheApart = true },
}
