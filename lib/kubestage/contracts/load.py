from kubestage.contracts import EVERY_OTHER_STAGE
from kubestage.pb.load_pb2 import Board, Nothing, Vitals
from kubestage.rpc import Unary

REPORT = Unary("registry", "Load/Report", Vitals, Nothing, EVERY_OTHER_STAGE)
GATHER = Unary("registry", "Load/Gather", Nothing, Board, ("gateway",))
