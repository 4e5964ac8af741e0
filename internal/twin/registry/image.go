package registry

// Query asks about an image, named as in a pod's spec, on a platform such as linux/amd64.
type Query struct{ Image, Platform string }

// Image is what is known of an image on one platform. The zero value says that nothing is.
type Image struct {
	// Verified is set if a registry answered.
	Verified bool
	// Unverified is why a registry that was asked gave no answer.
	Unverified string
	// Missing is set if the image does not exist.
	Missing bool
	// NoSuchPlatform is set if the image was not built for the platform, and so cannot be pulled.
	NoSuchPlatform bool
	// WrongArchitecture is set if the image can be pulled but is for another processor, so that it fails to start.
	WrongArchitecture bool
	// User is the name or number of the user that the image runs as. It is empty if that is not known.
	User string
}
