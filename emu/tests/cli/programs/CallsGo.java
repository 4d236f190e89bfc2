// Waits in the library that go_jni/ makes.
public class CallsGo {
    static native void park();

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        park();
    }
}
