from kubestage.pb.sealing_pb2 import KeysInUse, KeysRequest, SurveyPage, SurveyRequest
from kubestage.rpc import Unary

SURVEY = Unary("registry", "Sealing/Survey", SurveyRequest, SurveyPage, ("gateway",))
DESCRIBE_KEYS = Unary("registry", "Sealing/DescribeKeys", KeysRequest, KeysInUse, ("gateway",))
