# Where clients connect. Make it a LoadBalancer to reach it from outside.
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: gateway}
  ports:
    - {name: https, port: 443, targetPort: https}
