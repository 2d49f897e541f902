package pki

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// systemRoots returns Windows' trusted roots, as crypto/x509 cannot list them.
func systemRoots() file {
	store, err := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr("ROOT"))
	if err != nil {
		return file{}
	}
	defer func() { _ = windows.CertCloseStore(store, 0) }()
	var text []byte
	var root *windows.CertContext
	for {
		root, _ = windows.CertEnumCertificatesInStore(store, root)
		if root == nil {
			return file{"the Windows certificate store", string(text)}
		}
		text = append(text, encodeCertificate(unsafe.Slice(root.EncodedCert, root.Length))...)
	}
}
