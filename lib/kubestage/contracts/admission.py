from kubestage.pb.admission_pb2 import Approval, Mutation, Review
from kubestage.rpc import Unary

MUTATE = Unary("admission", "Admission/Mutate", Review, Mutation, ("registry",))
VALIDATE = Unary("admission", "Admission/Validate", Review, Approval, ("registry",))
