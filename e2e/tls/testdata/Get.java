import java.io.FileInputStream;
import java.net.URI;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Takes pairs of a CA's file and a URL, and prints a line for each: the status, or the error. */
public class Get {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < args.length; i += 2) {
            var roots = KeyStore.getInstance("PKCS12");
            roots.load(null, null);
            roots.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(new FileInputStream(args[i])));
            var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(roots);
            var tls = SSLContext.getInstance("TLS");
            tls.init(null, trust.getTrustManagers(), null);
            var connection = (HttpsURLConnection) URI.create(args[i + 1]).toURL().openConnection();
            connection.setSSLSocketFactory(tls.getSocketFactory());
            try {
                System.out.println(connection.getResponseCode());
            } catch (java.io.IOException e) {
                System.out.println(e);
            }
        }
    }
}
