# What products do to calls and routes. traffic.go explains each field.
- product: Konnectivity
  source: https://github.com/kubernetes/kubernetes/blob/master/cluster/gce/addons/konnectivity-agent/konnectivity-agent-ds.yaml
  tunnelApp: konnectivity-agent
- product: NodeLocal DNSCache
  source: https://github.com/kubernetes/kubernetes/blob/master/cluster/addons/dns/nodelocaldns/nodelocaldns.yaml
  dnsCacheApp: node-local-dns
- product: Flannel
  source: https://github.com/flannel-io/flannel/blob/master/Documentation/netpol.md
  agentWithoutPoliciesApp: flannel
- product: Reloader
  source: https://github.com/stakater/Reloader/blob/master/internal/pkg/options/flags.go
  restartAnnotations:
  - reloader.stakater.com/auto
  - reloader.stakater.com/search
  - configmap.reloader.stakater.com/auto
  - configmap.reloader.stakater.com/reload
  - secret.reloader.stakater.com/auto
  - secret.reloader.stakater.com/reload
- product: ingress-nginx
  source: https://github.com/kubernetes/ingress-nginx/blob/main/pkg/flags/flags.go
  needsClass: {controller: k8s.io/ingress-nginx, unlessFlag: --watch-ingress-without-class}
- product: ingress-nginx
  source: https://github.com/kubernetes/ingress-nginx/blob/main/internal/ingress/controller/controller.go
  takesTargetPort: k8s.io/ingress-nginx
- product: ingress-nginx
  source: https://kubernetes.github.io/ingress-nginx/examples/rewrite/
  rewriteAnnotations: [nginx.ingress.kubernetes.io/rewrite-target]
  patternAnnotations: [nginx.ingress.kubernetes.io/use-regex]
- product: cert-manager
  source: https://github.com/cert-manager/cert-manager/blob/master/pkg/apis/certmanager/v1/types.go
  certificateAnnotations: [cert-manager.io/issuer, cert-manager.io/cluster-issuer]
- product: cert-manager
  source: https://github.com/cert-manager/cert-manager/blob/master/pkg/controller/certificate-shim/sync.go
  ingressCertificateAnnotations: [kubernetes.io/tls-acme]
- product: MetalLB
  source: https://github.com/metallb/metallb/blob/main/controller/service.go
  addressAnnotations: [metallb.io/loadBalancerIPs, metallb.universe.tf/loadBalancerIPs]
- product: Cilium
  source: https://github.com/cilium/cilium/blob/main/pkg/annotation/k8s.go
  addressAnnotations: [lbipam.cilium.io/ips, io.cilium/lb-ipam-ips]
- product: AWS Load Balancer Controller
  source: https://github.com/kubernetes-sigs/aws-load-balancer-controller/blob/main/docs/guide/service/annotations.md
  addressAnnotations:
  - service.beta.kubernetes.io/aws-load-balancer-eip-allocations
  - service.beta.kubernetes.io/aws-load-balancer-private-ipv4-addresses
- product: AWS Load Balancer Controller
  source: https://github.com/kubernetes-sigs/aws-load-balancer-controller/blob/main/pkg/ingress/enhanced_backend_builder.go
  ingressActions: {portName: use-annotation, annotationPrefix: alb.ingress.kubernetes.io/actions.}
- product: Azure
  source: https://github.com/kubernetes-sigs/cloud-provider-azure/blob/master/pkg/consts/consts.go
  addressAnnotations:
  - service.beta.kubernetes.io/azure-load-balancer-ipv4
  - service.beta.kubernetes.io/azure-pip-name
  - service.beta.kubernetes.io/azure-load-balancer-ipv6
  - service.beta.kubernetes.io/azure-pip-name-ipv6
- product: GKE
  source: https://github.com/kubernetes/ingress-gce/blob/master/pkg/l4/address/to_use.go
  addressAnnotations: [networking.gke.io/load-balancer-ip-addresses]
